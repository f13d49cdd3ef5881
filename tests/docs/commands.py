"""Which of the docs' command lines are not run, and what can be checked of those."""

import functools
import os
import re
import shlex
import subprocess

from docs.pages import ROOT, source_files, text_of

# Matched at the start of each command of a line, after any variables that are set for it.
NOT_RUN = {
    r"make\b": "builds, installs or takes minutes; CI runs the main targets itself",
    r"(python3? -m )?(pip|venv)\b": "installs; tests/python/test_installation.py covers it",
    r"(sudo|apt|apt-get|git|ssh|scp)\b": "changes this machine, or reaches another",
    r"python3? bench/": "takes minutes to hours, on real datasets",
    r"(python3?|torchrun) .*examples/": "tests/examples/ runs it, on data that it can learn",
    r"(build/tests|\.ci|scripts)/": "is a test or a set-up of its own",
    r"\./my_trainer\b": "is the reader's own program",
    r"export PATH=": "refers to a checkout",
    r"c\+\+ .*pkg-config": "needs the library installed, as in tests/examples/test_install.py",
    r"source( <\(dlpack completion zsh|$)": "is for zsh or fish; see tests/cli/test_completion.py",
}

# The sources of the programs that take options through a variable of make.
OPTIONS_IN = {"PEERS": r"bench/peers/.*\.py", "KERNELS": r"bench/kernels/.*\.c"}
MAKEFILES = ("Makefile", r".*\.mk")
CODE = (r"(?!tests/docs/).*\.(c|h|cu|cpp|py|toml)", r"(scripts|\.ci)/.*", *MAKEFILES)


def lines_of(script):
    return [line for line in script.replace("\\\n", " ").splitlines() if line.strip()]


def commands_in(line):
    """The words of each command in a line."""
    words = shlex.shlex(line, posix=True, punctuation_chars="|&;")
    words.whitespace_split = True
    commands = [[]]
    for word in words:
        if word in ("|", "&&", "||", ";", "&"):
            commands.append([])
        elif commands[-1] or not re.match(r"\w+=", word):
            commands[-1].append(word)
    return [command for command in commands if command]


def is_run(line):
    commands = [" ".join(words) for words in commands_in(line)]
    return not any(re.match(start, command) for start in NOT_RUN for command in commands)


@functools.cache
def make_targets():
    env = {**os.environ, "MAKEFLAGS": ""}
    done = subprocess.run(
        ["make", "-pq", "FORCE"], cwd=ROOT, env=env, capture_output=True, text=True
    )
    return set(re.search(r"^\.PHONY: (.*)", done.stdout, re.MULTILINE)[1].split())


def exists(path):
    """A file, a folder or a pattern in the source, or what is built from one."""
    if path.startswith("build/"):
        built = re.sub(r"^build/|/libcuda\.so\.1$", "", path).rstrip("/")
        first = built.split("/")[0]
        if not exists(first):
            return bool(re.search(rf"(build|\(BUILD\))/{re.escape(first)}\b", text_of(*CODE)))
        return any(exists(built + ending) for ending in ("", ".c", ".cu"))
    return not path or any(ROOT.glob(path.rstrip("/")))


def is_source_path(word):
    folders = {path.split("/")[0] for path in source_files() if "/" in path} | {"build"}
    return bool(re.fullmatch(r"[\w.*-]+/[\w./*-]*", word)) and word.split("/")[0] in folders


def unknown_options(text, *sources):
    return [
        name
        for name in re.findall(r"(?<!\S)--([a-z][\w-]*)", text)
        if not re.search(rf'"(--)?{name}"', text_of(*sources))
    ]


def mistakes_of_make(words):
    for word in words:
        name, is_variable, value = word.partition("=")
        if not is_variable:
            if not word.startswith("-") and word not in make_targets() and not is_source_path(word):
                yield f"make has no target {word}"
        elif not re.search(rf"\${{1,2}}[({{]?{name}\b", text_of(*MAKEFILES)):
            yield f"make has no variable {name}"
        elif name in OPTIONS_IN:
            for option in set(unknown_options(value, OPTIONS_IN[name])) - {"help"}:
                yield f"{name} has no option --{option}"


def mistakes_in(line):
    """Targets, variables, files and options that a line names, and that do not exist."""
    for words in commands_in(line):
        if words[0] == "make":
            yield from mistakes_of_make(words[1:])
        for at, word in enumerate(words):
            path = word.removeprefix("TESTS=").split(" ")[0].split("::")[0]
            if is_source_path(path) and not exists(path):
                yield f"there is no {path}"
            elif is_source_path(path) and path.endswith(".py") and path == word:
                beside = re.escape(os.path.dirname(path)) + r"/.*\.py"
                for option in unknown_options(" ".join(words[at:]), beside):
                    yield f"{path} has no option --{option}"
