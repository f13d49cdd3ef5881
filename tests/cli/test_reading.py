"""`dlpack info`, `ls` and `verify`."""

import base64
import os
import subprocess

import pytest
from support.packing import info, make_pack, picture, pictures, rows, write_tree

FILES = pictures("cat/1.jpg", "dog/1.jpg") | {"dog/2.png": picture(size=(5, 7), kind="PNG")}


@pytest.fixture
def pack(dlpack, tmp_path):
    dlpack("build", write_tree(tmp_path / "source", FILES), "-o", tmp_path / "a.dlpk")
    return tmp_path / "a.dlpk"


def test_info_describes_the_pack(dlpack, pack):
    expected = {
        "format_version": 1,
        "samples": 3,
        "bytes": pack.stat().st_size,
        "classes": ["cat", "dog"],
        "fields": [{"name": "image", "type": "image"}, {"name": "label", "type": "class"}],
        "fast_path": 2,
        "image_bytes": sum(map(len, FILES.values())),
    }
    got = info(dlpack, pack)
    assert {name: got[name] for name in expected} == expected
    assert "2: cat, dog" in dlpack("info", pack).stdout


def test_a_dataset_may_be_files_a_folder_or_a_pattern(dlpack, pack):
    other = pack.with_name("b.dlpk")
    dlpack("build", pack.with_name("source"), "-o", other, "--seed", 1)
    for dataset in [[pack, other], [pack.parent], [pack.with_name("*.dlpk")]]:
        assert [row["index"] for row in rows(dlpack, *dataset)] == list(range(6))


def test_ls_has_a_line_for_each_sample(dlpack, pack):
    assert dlpack("ls", pack).stdout.splitlines()[2] == "2\tdog/2.png\t5x7\t1 dog"


def test_ls_prints_every_kind_of_field(dlpack, build, tmp_path):
    pack = make_pack(build, tmp_path, "fields")
    assert rows(dlpack, pack) == [
        {
            "index": 0,
            "key": "a.jpg",
            "width": 24,
            "height": 16,
            "depth": {"width": 3, "height": 2},
            "label": 1,
            "multi_label": [0, 1],
            "text": '"é"\\\n\x1b',
            "captions": ["a", "bc"],
            "blob": base64.b64encode(bytes([0, 255, 7, 9])).decode(),
            "boxes": [[0.1, 2, 3, 4]],
            "keypoints": [[[1, 2, 2], [0, 0, 0]]],
            "polygons": [[[[0, 0], [4, 0], [4, 4]]]],
            "runs": [[4, 380]],
            "mask": {"width": 24, "height": 16},
            "odd": [None, None, 0.1 + 0.2],
            "halves": [-2.5, pytest.approx(2**-24), None],
            "brain": 1.5,
            "grid": [[-128, 2], [3, 4]],
            "huge": 2**64 - 1,
            "flag": True,
            "absent": None,
        }
    ]
    table = dlpack("ls", pack).stdout
    assert table.count("\n") == 1 and "\x1b" not in table


def test_keys_stay_text(dlpack, build, tmp_path):
    keys = [b'a"\\\t\n', b"\x1b[2J\xc2\x9b", b"\xff\xed\xa0\x80", "猫".encode() * 400]
    pack = make_pack(build, tmp_path, "keys", *keys)
    assert [os.fsencode(row["key"]) for row in rows(dlpack, pack)] == keys
    cells = [line.split("\t") for line in dlpack("ls", pack).stdout.splitlines()]
    assert [len(line) for line in cells] == [3] * len(keys)
    assert all(line[1].isprintable() for line in cells) and cells[3][1] == "猫" * 400


@pytest.mark.parametrize("count", [1, 2000])
def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(build, tmp_path, count):
    command = [build / "dlpack", "ls", make_pack(build, tmp_path, "keys", *["key"] * count)]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left" in done.stderr


def test_damage_is_named_by_verify_and_unpack(dlpack, pack):
    assert dlpack("verify", pack, "--deep").stdout.startswith("OK: 3 samples")
    content = bytearray(pack.read_bytes())
    content[content.index(FILES["dog/1.jpg"]) + 100] ^= 1
    pack.write_bytes(content)
    for command in [["verify"], ["unpack", "-o", pack.with_name("out")]]:
        said = dlpack(*command, pack, status=1).stderr
        assert "a.dlpk" in said and "dog/1.jpg" in said and "cat/1.jpg" not in said
    assert not (pack.parent / "out/dog/1.jpg").exists()


@pytest.mark.parametrize("command", ["info", "ls", "verify"])
def test_a_cut_pack_is_refused(dlpack, pack, command):
    pack.write_bytes(pack.read_bytes()[:-10])
    assert "a.dlpk" in dlpack(command, pack, status=1).stderr


def test_a_cut_file_does_not_hide_the_state_of_the_others(dlpack, pack):
    content = pack.read_bytes()
    spoilt = content.replace(FILES["dog/1.jpg"], FILES["dog/1.jpg"][::-1])
    write_tree(pack.parent, {"b.dlpk": content[:-9], "c.dlpk": spoilt, "d.dlpk": content[:500]})
    done = dlpack("verify", pack.parent, status=1)
    assert done.stdout.startswith(f"{pack}: OK: 3 samples") and done.stdout.count("\n") == 1
    assert done.stderr.count("b.dlpk: the file is cut") == 1
    assert done.stderr.count("d.dlpk: the file is cut") == 1
    assert "c.dlpk: sample 1 (dog/1.jpg)" in done.stderr


def test_deep_finds_what_checksums_cannot(dlpack, build, tmp_path):
    pack = make_pack(build, tmp_path, "unsound", size=(200, 200))
    dlpack("verify", pack)
    first, second, total = dlpack("verify", pack, "--deep", "-j3", status=1).stderr.splitlines()
    assert "(misindexed)" in first and "seek index" in first
    assert "(cut)" in second and "2 samples" in total
