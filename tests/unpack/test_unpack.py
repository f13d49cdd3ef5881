"""`dlpack unpack` loses nothing, harms nothing and stays in its folder."""

import os
import resource

import pytest
from PIL import Image
from support.packing import labels, make_pack, picture, read_tree, write_tree


@pytest.fixture
def with_keys(build, tmp_path):
    return lambda *keys: make_pack(build, tmp_path, "keys", *keys)


def content(number):
    return picture() + bytes([number])


def test_any_key_stays_inside_and_no_file_is_lost(dlpack, with_keys, tmp_path):
    keys = [
        *["../up.jpg", "a/../../../up.jpg", f"{tmp_path}/absolute.jpg", "..", ".", "/", "end/"],
        *["same.jpg", "same.jpg", "./same.jpg", "same~8.jpg"],
        *["file", "file/below", "folder/below", "folder"],
        *["x" * 300 + "1.jpg", "x" * 300 + "2.jpg", "é" * 200 + "/a.jpg", "y" * 251 + ".jpg"],
        ("d" * 200 + "/") * 100 + "deep.jpg",
    ]
    pack, out = with_keys(*keys), tmp_path / "one/two/out"
    assert "another name" in dlpack("unpack", pack, "-o", out).stderr
    files = read_tree(out)
    assert sorted(files.values()) == [content(number) for number in range(len(keys))]
    assert len(read_tree(tmp_path)) == len(keys) + 1
    assert files["same.jpg"] == content(7) and keys[-2] in files
    dlpack("unpack", pack, "-o", out, "--force")
    assert read_tree(out) == files


def test_nothing_is_written_when_a_file_is_in_the_way(dlpack, with_keys, tmp_path):
    pack, before = with_keys("a.jpg", "b/c.jpg"), {"b/c.jpg": b"mine", "other": b"mine"}
    out = write_tree(tmp_path / "out", before)
    said = dlpack("unpack", pack, "-o", out, status=1).stderr
    assert "b/c.jpg" in said and "--force" in said and read_tree(out) == before
    dlpack("unpack", pack, "-o", out, "--to", "folder", "--force")
    assert read_tree(out) == {"a.jpg": content(0), "b/c.jpg": content(1), "other": b"mine"}


def test_links_in_the_folder_are_not_written_through(dlpack, with_keys, tmp_path):
    pack = with_keys("soft.jpg", "hard.jpg", "dangling.jpg", "folder/a.jpg")
    outside, out = write_tree(tmp_path / "outside", {"a.jpg": b"mine"}), tmp_path / "out"
    out.mkdir()
    (out / "soft.jpg").symlink_to(outside / "a.jpg")
    os.link(outside / "a.jpg", out / "hard.jpg")
    (out / "dangling.jpg").symlink_to(outside / "new.jpg")
    (out / "folder").symlink_to(outside)
    assert "symbolic link" in dlpack("unpack", pack, "-o", out, "--force", status=1).stderr
    (out / "folder").unlink()
    dlpack("unpack", pack, "-o", out, "--force")
    assert read_tree(outside) == {"a.jpg": b"mine"}
    assert sorted(read_tree(out).values()) == [content(number) for number in range(4)]


@pytest.mark.parametrize("before", [{}, {"a.jpg": b"mine"}])
def test_a_failed_write_leaves_no_partial_file(dlpack, with_keys, tmp_path, before):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    out = write_tree(tmp_path / "out", before)
    dlpack("unpack", with_keys("a.jpg"), "-o", out, "--force", status=1, preexec_fn=limit)
    assert read_tree(out) == before


def test_further_images_are_written_and_other_fields_named(dlpack, build, tmp_path):
    said = dlpack("unpack", make_pack(build, tmp_path, "fields"), "-o", tmp_path / "out").stderr
    assert sorted(read_tree(tmp_path / "out")) == ["a.depth.png", "a.jpg"]
    assert Image.open(tmp_path / "out/a.depth.png").tobytes() == bytes([1, 2, 3, 4, 5, 6])
    assert "cannot hold the field 'boxes'" in said and "cannot hold the field 'label'" in said


def test_class_folders_hold_their_labels(dlpack, tmp_path):
    source = write_tree(tmp_path / "source", {"a/1.jpg": picture(), "b/1.jpg": picture()})
    dlpack("build", source, "-o", tmp_path / "a.dlpk")
    assert "Note" not in dlpack("unpack", tmp_path / "a.dlpk", "-o", tmp_path / "out").stderr


@pytest.mark.parametrize("classes", ["a b", "b a", "a aa b", "2 10", "10 2", "-1 -2"])
def test_a_note_says_when_the_folders_lose_the_class_numbers(dlpack, tmp_path, classes):
    names = [name for name in classes.split() if name != "aa"]
    source = write_tree(tmp_path / "source", {f"{name}/1.jpg": picture() for name in names})
    (tmp_path / "classes").write_text(classes.replace(" ", "\n"))
    first, second = tmp_path / "a.dlpk", tmp_path / "b.dlpk"
    dlpack("build", source, "-o", first, "--classes", tmp_path / "classes")
    said = dlpack("unpack", first, "-o", tmp_path / "out").stderr
    dlpack("build", tmp_path / "out", "-o", second)
    assert (f"--classes {first}" in said) == (labels(dlpack, first) != labels(dlpack, second))


def test_a_key_never_replaces_the_pack_itself(dlpack, with_keys, tmp_path):
    with_keys("a.jpg", "keys.dlpk")
    before = read_tree(tmp_path)
    said = dlpack("unpack", tmp_path / "keys.dlpk", "-o", tmp_path, "--force", status=1).stderr
    assert "is a pack" in said and read_tree(tmp_path) == before
