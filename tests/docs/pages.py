"""Reads the Markdown pages: their fenced blocks, and the prose between them."""

import functools
import os
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MANUAL = r"README\.md|docs/.*"
FENCED = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
STARTS_AS_SHELL = re.compile(r"(\w+=\S* )*(dlpack|make|python3?|pip|cc) ")


@functools.cache
def source_files():
    """The project's files as paths from its root, without what is built."""
    found = []
    for folder, folders, names in os.walk(ROOT):
        left_out = r"\.(?!ci$).*|__pycache__|.*\.egg-info" + "|build|dist" * (folder == str(ROOT))
        folders[:] = [name for name in folders if not re.fullmatch(left_out, name)]
        found += [os.path.relpath(os.path.join(folder, name), ROOT) for name in names]
    return sorted(found)


@functools.cache
def text_of(*patterns):
    """All the files whose paths match one of these regular expressions."""
    paths = [path for path in source_files() if re.fullmatch("|".join(patterns), path)]
    return "\n".join((ROOT / path).read_text(errors="replace") for path in paths)


PAGES = [path for path in source_files() if path.endswith(".md")]


def prose_of(page):
    return FENCED.sub("", (ROOT / page).read_text())


@dataclass(frozen=True)
class Block:
    page: str
    number: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}-{self.number}"


def blocks(*languages, pages=MANUAL):
    """One without a language counts as sh if it looks so."""
    found = []
    for page in PAGES:
        if re.fullmatch(pages, page):
            for number, match in enumerate(FENCED.finditer((ROOT / page).read_text()), 1):
                text = textwrap.dedent(match[3])
                language = match[2] or ("sh" if STARTS_AS_SHELL.match(text) else "")
                found.append(Block(page, number, language, text))
    return [block for block in found if not languages or block.language in languages]
