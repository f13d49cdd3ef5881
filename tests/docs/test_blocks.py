"""Runs the fenced blocks of the README and docs/, and the examples in --help.

A new block is run unless it is marked as text, or commands.py names it. world.py has the data.
"""

import configparser
import json
import re
import shlex
import subprocess
import sys

import pytest
from docs.pages import MANUAL, ROOT, blocks
from support.helps import commands_of

from docs import commands

# The benchmark is made small. A launcher's ranks run one after another, as they never wait.
SHELL_START = """
set -e -o pipefail
dlpack() {
    [[ $1 != bench ]] || set -- "$@" --images 4 --repeats 1
    command dlpack "$@"
}
srun() {
    for ((rank = 0; rank < $2; rank++)); do
        SLURM_STEP_ID=0 SLURM_PROCID=$rank SLURM_NTASKS=$2 SLURM_STEP_NUM_TASKS=$2 "${@:3}"
    done
}
"""

# What a fragment of C may take for granted.
C_FRAME = """
#include <dlpk.h>
#include <stdio.h>
void train_step(const void *pixels);
void train_step(const void *pixels) { (void)pixels; }
int main(void) {
    dlpk_error error = {0};
    dlpk_dataset *dataset;
    dlpk_loader *loader = NULL;
    dlpk_batch *batch;
    dlpk_loader_options options = DLPK_LOADER_OPTIONS_INIT;
    int local_rank = 1;
    void *stream = NULL;
    options.batch_size = 4;
    if (dlpk_open("train.dlpk", &dataset, &error) == DLPK_OK) {
        FRAGMENT
    }
    fputs(error.message, stderr);
    dlpk_loader_destroy(loader);
    return error.status != DLPK_OK && error.status != DLPK_END_OF_EPOCH;
}
"""

# Blocks without a language hold pipelines or filters, one a line. These show what is printed.
MESSAGES = {
    "no step 'hflp'": "preview a -o a.png --pipeline 'random_resized_crop(224) | hflp'",
    '"bbox" must be the 4 numbers': "build broken -o a.dlpk",
}


def run(desk, *command, env=None, status=0):
    done = subprocess.run(
        command,
        cwd=desk.folder,
        env={**desk.env, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stderr
    return done


def run_script(desk, page, script):
    lines = commands.lines_of(script)
    assert not [mistake for line in lines for mistake in commands.mistakes_in(line)]
    steps = []
    for line in desk.prepare(page, "\n".join(filter(commands.is_run, lines))).splitlines():
        # Lines are often alternatives, with one name for their output.
        steps += [f"rm -rf ./{name}" for name in re.findall(r" -o (\w[\w.-]*)(?= |$)", line)]
        steps += [f"echo + {shlex.quote(line)} >&2"] * line.startswith("dlpack") + [line]
    run(desk, "bash", "-c", SHELL_START + "\n".join(steps))


@pytest.mark.parametrize("block", blocks("sh", "bash", pages=f"{MANUAL}|CONTRIBUTING.md"), ids=str)
def test_commands(desk, block):
    run_script(desk, block.page, block.text)


def test_the_examples_in_the_help(desk, dlpack):
    helps = [dlpack(command, "--help").stdout for command in commands_of(dlpack)]
    examples = [text.split("Example:\n")[1] for text in helps]
    run_script(desk, "help", "".join(examples))


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_python(desk, standin, block):
    compile(block.text, str(block), "exec")
    if "torch" not in block.text:  # else test_torch_blocks.py runs it
        source = desk.prepare(block.page, block.text)
        run(desk, sys.executable, "-m", "docs.snippets", source, env=standin.env())


@pytest.mark.parametrize("block", blocks("c"), ids=str)
def test_c(desk, build, standin, block):
    source = re.sub("<<<.*?>>>", "", desk.prepare(block.page, block.text))
    flags = ["-std=c11", "-Wall", "-Wextra", "-Werror", f"-I{ROOT}/include", f"-L{build}"]
    if "int main(" not in source:
        source = C_FRAME.replace("FRAGMENT", source)
        flags.append("-Wno-unused")
    (desk.folder / "block.c").write_text(source)
    run(desk, "cc", *flags, "block.c", "-ldlpk", f"-Wl,-rpath,{build}")
    run(desk, "./a.out", "train.dlpk", env=standin.env())


@pytest.mark.parametrize("block", blocks(""), ids=str)
def test_pipelines_filters_and_messages(desk, block):
    source = desk.prepare(block.page, block.text)
    for words, command in MESSAGES.items():
        if words in block.text:
            status = 1 if command.startswith("build") else 2
            said = run(desk, "dlpack", *shlex.split(command), status=status).stderr
            assert re.sub(r"^dlpack: \S+ ", "", block.text.strip()) in said
            return
    lines = [re.sub(r"  +.*", "", line) for line in source.splitlines() if line]
    run(desk, sys.executable, "-m", "docs.snippets", "--expressions", *lines)


@pytest.mark.parametrize("block", blocks("c", "python", pages="CONTRIBUTING.md"), ids=str)
def test_additions_fit_the_code_that_they_are_meant_for(desk, block):
    if block.language == "python":
        run(desk, sys.executable, "-Bc", block.text, env={"PYTHONPATH": f"{ROOT}/bench"})
    else:
        (desk.folder / "block.c").write_text(block.text)
        flags = ["-std=c11", "-D_GNU_SOURCE", "-Wall", "-Wextra", "-Werror", "-Wno-unused-function"]
        run(desk, "cc", *flags, f"-I{ROOT}", f"-I{ROOT}/include", "-fsyntax-only", "block.c")


def test_other_blocks_are_text_or_parse():
    parsers = {"json": json.loads, "ini": configparser.ConfigParser().read_string, "text": str}
    for block in blocks():
        if block.language not in ("sh", "bash", "python", "c", ""):
            assert block.language in parsers, f"{block}: no test knows this language"
            parsers[block.language](block.text)


def test_the_checks_notice_mistakes(desk):
    for line in [
        "make instal",
        "make test TEST=tests/cli",
        "make test TESTS=tests/absent",
        "make bench-peers PEERS='--absent 1'",
        "python bench/scripts/rates.py --absent",
    ]:
        assert list(commands.mistakes_in(line)), line
    with pytest.raises(AssertionError, match="did you mean"):
        run_script(desk, "", "dlpack info train.dlpk --jsno | cat\ndlpack info train.dlpk")
