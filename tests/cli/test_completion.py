"""Presses Tab in real shells."""

import os
import pty
import re
import select
import shlex
import subprocess

import pytest
from support.helps import commands_of, options_of
from support.packing import write_tree

# The command is replaced by a function that shows what the completed line gives it.
SHOW = "dlpack() { printf '<%s>' \"$@\"; echo '<'END'>'; }"
SET_UP = {
    "bash": "source ./.dlpack",
    "zsh": "autoload -U compinit; compinit -uD; source ./.dlpack",
    "zsh, installed": "fpath+=($PWD/.functions); autoload -U compinit; compinit -uD",
}


class TerminalShell:
    def __init__(self, kind, folder, env):
        self.terminal, theirs = pty.openpty()
        command = ["bash", "--norc", "-i"] if kind == "bash" else ["zsh", "-f", "-i"]
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        self.process = subprocess.Popen(["setsid", "-c", *command], cwd=folder, env=env, **streams)
        os.close(theirs)
        self.enter(f"{SET_UP[kind]}; {SHOW}; dlpack")

    def enter(self, keys):
        os.write(self.terminal, f"{keys}\n".encode())
        shown = b""
        while b"<END>" not in shown:
            assert select.select([self.terminal], [], [], 120)[0], shown
            shown += os.read(self.terminal, 4096)
        return re.findall("<(.*?)>", shown.decode())[-2]

    def complete(self, line):
        return self.enter(f"dlpack {line}\t")

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.terminal)


class Fish:
    def __init__(self, folder, env):
        script = """source .dlpack
            while read -l line
                set -l found (complete -C "dlpack $line")
                printf '%s\\n' "$(string join \\v -- $found)"
            end"""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(["fish", "-Nc", script], cwd=folder, env=env, **pipes)

    def complete(self, line):
        print(line, file=self.process.stdin, flush=True)
        listed = self.process.stdout.readline().rstrip("\n").split("\v")
        typed = shlex.split(line)[-1]
        found = [word.split("\t")[0] for word in listed if word.startswith(typed)]
        return os.path.commonprefix(found) or typed

    def close(self):
        self.process.communicate()


@pytest.fixture(scope="module", params=[*SET_UP, "fish"])
def shell(request, dlpack, build, tmp_path_factory):
    if os.environ.get("DLPK_SANITIZE") and request.param != "bash":
        pytest.skip("the scripts are the same as in a plain build")
    script = dlpack("completion", request.param.split(",")[0]).stdout.encode()
    files = ["my pack.dlpk", "photos/a.jpg", "phones.txt", "stolen", "1.txt"]
    scripts = {".dlpack": script, ".functions/_dlpack": script}
    folder = write_tree(tmp_path_factory.mktemp("shell"), {**dict.fromkeys(files, b""), **scripts})
    home = str(tmp_path_factory.mktemp("home"))
    env = {"PATH": f"{build}:{os.environ['PATH']}", "HOME": home, "TERM": "dumb"}
    is_fish = request.param == "fish"
    running = Fish(folder, env) if is_fish else TerminalShell(request.param, folder, env)
    yield running
    running.close()


@pytest.fixture(scope="module")
def every_word(dlpack):
    """Each command, option and choice of the help, after what must stand before it."""
    found = [("", "--version")]
    for command in commands_of(dlpack):
        found += [("", command), ("help", command)]
        for option, value in options_of(dlpack, command).items():
            found.append((command, option))
            if re.fullmatch(r"[a-z-]+(\|[a-z-]+)+", value):
                found += [(f"{command} {option}", choice) for choice in value.split("|")]
    assert ("build --encode", "webp-lossless") in found
    return found


def test_every_word_of_the_help_is_completed(shell, every_word):
    for before, word in every_word:
        assert shell.complete(f"{before} {word[:-1]}").rstrip("=") == word, before


def test_paths_are_completed_where_they_belong(shell):
    for line, word in {
        "info my": "my pack.dlpk",
        "verify --deep my": "my pack.dlpk",
        "build a -o my": "my pack.dlpk",
        "build a --classes=sto": "--classes=stolen",
        "build --encode raw photos/": "photos/a.jpg",
        "build a --on-error sto": "stop",
        "build a --on-error=sto": "--on-error=stop",
        "build a --quality 1": "1",
        "build a -j 1": "1",
        "bench a --rows ya": "yardstick",
        "bench a --device cu": "cuda",
        "completion z": "zsh",
        "manual my": "my",
        "sto": "sto",
    }.items():
        assert shell.complete(line) == word, line
    assert shell.complete("unpack a -o pho").rstrip("/") == "photos"
    assert shell.complete("build a -o pho") == "pho"
