"""What the pages link to or name in passing exists: pages, headings, files, options and symbols."""

import re

import pytest
from docs.pages import PAGES, ROOT, blocks, prose_of, source_files, text_of

from docs import commands

# Files of other projects, and those that the reader is to write.
FOREIGN = {"cuda.h", "dlpack.h", "pack/sources/named.c"}


def anchors_of(page):
    """As GitHub makes them."""
    anchors = []
    for title in re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE):
        title = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", title)
        anchors.append(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-"))
    repeats = [anchors[:at].count(anchor) for at, anchor in enumerate(anchors)]
    return [f"{anchor}-{n}" if n else anchor for anchor, n in zip(anchors, repeats, strict=True)]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub("`[^`]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(link)
    assert not broken


def test_every_page_of_the_manual_is_linked_to():
    links = set()
    for page in PAGES:
        for link in re.findall(r"\]\(([^)#\s]+)", prose_of(page)):
            links.add(((ROOT / page).parent / link).resolve())
    manual = [ROOT / page for page in PAGES if page.startswith(("docs/", "spec/"))]
    assert [page for page in manual if page not in links and page.parent not in links] == []


def mistakes_in(span, symbols):
    path, _, test = span.partition("::")
    if path in FOREIGN or re.search(r"(\b|_)NAME\b", path):
        return
    if commands.is_source_path(path):
        if not commands.exists(path) and not is_end_of_a_path(path):
            yield "no such path"
    elif re.fullmatch(r"[\w/-]+\.(c|h|cu|cpp|py|mk)", path):
        if not is_end_of_a_path(path):
            yield "no such file"
    elif span.startswith("make "):
        yield from commands.mistakes_in(span)
    elif span.startswith(("--", "dlpack ")):
        yield from commands.unknown_options(span, *commands.CODE)
    for name in re.findall(r"\b(?:dlpk_|DLPK_|test_)\w*[^\W_](?![\w*.])", test or span):
        if name not in symbols:
            yield "no such name"


def is_end_of_a_path(path):
    return any(f"/{path}" in f"/{file}" for file in source_files())


@pytest.fixture(scope="module")
def symbols():
    samples = "".join(block.text for block in blocks(pages="CONTRIBUTING.md"))
    return set(re.findall(r"\w+", samples + text_of(*commands.CODE) + " ".join(source_files())))


@pytest.mark.parametrize("page", PAGES)
def test_what_is_named_in_passing_exists(page, symbols):
    spans = {" ".join(span.split()) for span in re.findall("`([^`]+)`", prose_of(page))}
    assert not {span: found for span in spans if (found := list(mistakes_in(span, symbols)))}


def test_the_checks_notice_mistakes(symbols):
    spans = "cli/absent.c, absent.h, make absent, --absent-option, dlpk_absent, test_absent_name"
    for span in spans.split(", "):
        assert list(mistakes_in(span, symbols)), span
