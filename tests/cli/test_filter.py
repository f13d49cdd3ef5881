"""`--filter` in ls, unpack and build."""

import json

import pytest
from support.packing import picture, pictures, rows, write_tree

FILES = pictures("cat/1.jpg", "cat/thumb_2.jpg", "dog/1.jpg") | {
    "dog/2.png": picture(size=(5, 700), kind="PNG")
}
CASES = [
    ('label == "dog"', ["dog/1.jpg", "dog/2.png"]),
    ('height < 700 and not key like "*/thumb_*"', ["cat/1.jpg", "dog/1.jpg"]),
    ("index == 1 or width == 5", ["cat/thumb_2.jpg", "dog/2.png"]),
]


@pytest.fixture
def source(tmp_path):
    return write_tree(tmp_path / "source", FILES)


@pytest.fixture
def pack(dlpack, source, tmp_path):
    dlpack("build", source, "-o", tmp_path / "all.dlpk")
    return tmp_path / "all.dlpk"


@pytest.mark.parametrize(("text", "keys"), CASES)
def test_each_command_takes_the_same_samples(dlpack, source, pack, tmp_path, text, keys):
    lines = dlpack("ls", pack, "--json", "--filter", text).stdout.splitlines()
    listed = [json.loads(line) for line in lines]
    assert [(row["index"], row["key"]) for row in listed] == [
        (sorted(FILES).index(key), key) for key in keys
    ]

    out = tmp_path / "out"
    dlpack("unpack", pack, "-o", out, "--filter", text)
    written = {str(path.relative_to(out)): path.read_bytes() for path in out.glob("*/*")}
    assert written == {key: FILES[key] for key in keys}

    done = dlpack("build", source, "-o", tmp_path / "some.dlpk", "--filter", text)
    assert "filtered   2 samples" in done.stderr
    assert [(row["key"], row["label"]) for row in rows(dlpack, tmp_path / "some.dlpk")] == [
        (row["key"], row["label"]) for row in listed
    ]


def test_build_does_not_read_what_it_leaves_out(dlpack, source, tmp_path):
    (source / "cat" / "broken.jpg").write_bytes(b"")
    dlpack("build", source, "-o", tmp_path / "a.dlpk", "--filter", "label == 'dog'")
    done = dlpack("build", source, "-o", tmp_path / "b.dlpk", "--filter", "width > 1", status=1)
    assert "broken.jpg" in done.stderr


@pytest.mark.parametrize("command", ["ls", "unpack", "build"])
def test_mistakes_and_empty_selections_write_nothing(dlpack, source, pack, tmp_path, command):
    out = tmp_path / "out"
    arguments = {"ls": [pack], "unpack": [pack, "-o", out], "build": [source, "-o", out]}[command]
    done = dlpack(command, *arguments, "--filter", "label == 'dogs'", status=1)
    assert 'did you mean "dog"' in done.stderr
    done = dlpack(command, *arguments, "--filter", "width < 0", status=int(command != "ls"))
    assert done.stdout == ""
    assert command == "ls" or "no sample passes" in done.stderr
    assert not out.exists()
