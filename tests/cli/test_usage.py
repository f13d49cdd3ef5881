"""Arguments, help and exit statuses."""

import os
import re
import subprocess

import pytest
from support.helps import commands_of
from support.packing import info, pictures, tar_bytes, write_tree


def test_every_command_has_help_with_an_example(dlpack):
    overview = dlpack("--help").stdout
    assert overview == dlpack("help").stdout
    assert len(commands_of(dlpack)) == 11
    for command in commands_of(dlpack):
        text = dlpack(command, "--help").stdout
        assert re.search(f"Example:\n  .*dlpack {command} ", text)
        assert text == dlpack("help", command).stdout == dlpack("-h", command).stdout
        assert max(map(len, text.split("Example:")[0].splitlines())) <= 80


@pytest.mark.parametrize(
    "line, words",
    [
        ("", "Usage"),
        ("biuld", "did you mean 'build'"),
        ("--verison", "did you mean '--version'"),
        ("-v", "did you mean '--version'"),
        ("pack a -o b", "did you mean 'build'"),
        ("list a", "did you mean 'ls'"),
        ("--json info a", "a command must come first"),
        ("help biuld", "did you mean 'build'"),
        ("completion zhs", "did you mean 'zsh'"),
        ("completion", "bash|zsh|fish"),
        ("completion bash zsh", "too many"),
        ("manual build", "too many"),
        ("info", "needs a DATASET"),
        ("build a", "needs --output"),
        ("build a -o", "needs a value"),
        ("build a -o --force", "needs a value"),
        ("build a -o -f", "needs a value"),
        ("build a -o -", "name a file"),
        ("repair a -o -", "name a file"),
        ("unpack a -o -", "name a folder"),
        ("bench a --html -", "name a file"),
        ("bench a --trace -", "name a file"),
        ("bench a --html s3://b/c", "--html must be a local path"),
        ("bench a --html b --trace ./b", "a file of its own"),
        ("bench a --rows yardstick,packing --trace b", "none of these rows runs one"),
        ("bench a --rows pack-libjpeg --url http://127.0.0.1:0/", "reads from a URL"),
        ("bench a --decode gpu", "needs --device cuda"),
        ("bench a --json b.json", "--json > FILE"),
        ("ls --json b.jsonl a", "--json > FILE"),
        ("ls a --filter b --filter c", "only once"),
        ("build a -o b --split train --split val", "only once"),
        ("preview a -o b.jpg", "end in .png"),
        ("preview a -o b.png --pipeline hflp", "did you mean 'hflip'"),
        ("unpack a -o b --shard-samples 5", "needs --to webdataset"),
        ("unpack a -o b --format coco", "did you mean '--to'"),
        ("build a -o b --overwrite", "did you mean '--force'"),
        ("bench a --shuf 3", "did you mean '--shuffle-buffer'"),
        ("build a -o s3://b/c --part 0/2", "--output must be a local path"),
        ("repair a -o s3://b/c", "--output must be a local path"),
        ("unpack a -o s3://b/c", "--output must be a local path"),
        ("preview a -o s3://b/c.png", "--output must be a local path"),
        ("ls a --cache-dir s3://b/c", "--cache-dir must be a local path"),
        ("bench a --dir s3://b/c", "--dir must be a local path"),
        ("build a -o b --max_side=3", "did you mean '--max-side'"),
        ("build a -o b --encode jpg", "did you mean 'jpeg'"),
        ("build a -o b --quality 101", "from 1 to 100"),
        ("build a -o b --threads -1", "whole number"),
        ("build a -o b --max-side 1.5", "whole number"),
        ("build a -o b --seed 18446744073709551616", "whole number"),
        ("build a -o b -force", "did you mean '--force'"),
        ("ls a --json=yes", "takes no value"),
        ("ls a --\x1b[31m", "\\x1b"),
    ],
)
def test_wrong_usage_is_explained(dlpack, tmp_path, line, words):
    done = dlpack(*line.split(), status=2, cwd=tmp_path)
    assert words.lower() in done.stderr.lower() and done.stdout == ""
    assert not list(tmp_path.iterdir())


def test_options_go_anywhere_and_two_dashes_end_them(dlpack, tmp_path):
    write_tree(tmp_path / "--help", pictures("a.jpg"))
    dlpack("build", "--from=folder", "-qfoout.dlpk", "--", "--help", cwd=tmp_path)
    assert info(dlpack, tmp_path / "out.dlpk")["samples"] == 1


@pytest.mark.parametrize("command", ["build -o x.dlpk", "info", "ls", "verify", "unpack -o x"])
def test_a_missing_input_fails_by_name_and_makes_nothing(dlpack, tmp_path, command):
    assert "absent" in dlpack(*command.split(), "absent", cwd=tmp_path, status=1).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("closed", [(2,), (0, 2), (1, 2), (0, 1, 2)])
def test_no_message_lands_in_a_file_that_took_a_closed_streams_number(
    build, dlpack, tmp_path, closed
):
    def run(line):
        closing = {"preexec_fn": lambda: [os.close(number) for number in closed]}
        command = [build / "dlpack", *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, **closing).returncode

    files = pictures("a/1.jpg", "b/2.jpg")
    (tmp_path / "a.tgz").write_bytes(tar_bytes(files, "gz"))
    assert run("build a.tgz -o a.dlpk") == 0
    assert run("ls a.dlpk") == (1 in closed)
    damaged = (tmp_path / "a.dlpk").read_bytes().replace(files["a/1.jpg"][-20:], bytes(20))
    (tmp_path / "a.dlpk").write_bytes(damaged)
    assert run("repair a.dlpk -o b.dlpk") == 0
    assert "OK: 1 sample" in dlpack("verify", tmp_path / "b.dlpk").stdout


@pytest.mark.parametrize("line", ["--help", "--version", "manual", "completion zsh", "ls --help"])
def test_a_closed_pipe_is_no_failure_but_a_full_disk_is(build, line):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe, open("/dev/full", "w") as full:
        command = [build / "dlpack", *line.split()]
        done = subprocess.run(command, stdout=pipe, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (0, b"")
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
        assert done.returncode == 1 and b"cannot write the output" in done.stderr


def test_a_dataset_without_a_command_is_explained_and_not_repeated(dlpack):
    complaint = dlpack("http://me:secret@127.0.0.1/a.dlpk", status=2).stderr
    assert "dlpack info DATASET" in complaint and "secret" not in complaint
    complaint = dlpack("bench", "a", "--ur=http://me:secret@127.0.0.1/", status=2).stderr
    assert "'--url'" in complaint and "secret" not in complaint
