"""`dlpack build` on folders: what becomes a sample, in which order and with which class."""

import os
import re

import pytest
from support.packing import info, labels, picture, pictures, unpacked, write_tree


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.dlpk"


@pytest.fixture
def folder(tmp_path):
    return lambda files, name="source": write_tree(tmp_path / name, files)


def test_classes_and_samples_sort_as_in_torchvision(dlpack, folder, out):
    names = ["a/z.jpg", "a/b/1.jpg", "a/b c/1.jpg", "a/b/c/1.jpg", "a/B.jpg", "a-b/1.jpg"]
    source = folder(pictures(*names, "B/1.jpg", "é/1.jpg", "a/10.jpg", "a/2.jpg"))
    dlpack("build", source, "-o", out)
    classes = sorted(os.listdir(source))
    expected = [
        (os.path.relpath(os.path.join(root, name), source), number)
        for number, top in enumerate(classes)
        for root, _, files in sorted(os.walk(source / top))
        for name in sorted(files)
    ]
    assert info(dlpack, out)["classes"] == classes
    assert labels(dlpack, out) == expected


def test_numeric_classes_sort_by_value(dlpack, folder, out):
    said = dlpack("build", folder(pictures("10/a.jpg", "2/a.jpg", "1/a.jpg")), "-o", out).stderr
    assert labels(dlpack, out) == [("1/a.jpg", 0), ("2/a.jpg", 1), ("10/a.jpg", 2)]
    assert "torchvision" in said


def test_a_flat_folder_and_single_images_have_no_label(dlpack, folder, out):
    source = folder({**pictures("b.jpg", "a.jpg"), "notes/a.txt": b"text"})
    dlpack("build", source, "-o", out)
    assert [field["name"] for field in info(dlpack, out)["fields"]] == ["image"]
    assert labels(dlpack, out) == [("a.jpg", None), ("b.jpg", None)]
    dlpack("build", source / "b.jpg", source / "a.jpg", "-o", out, "--force")
    assert labels(dlpack, out) == [("b.jpg", None), ("a.jpg", None)]


def test_several_sources_share_their_classes(dlpack, folder, out):
    first = folder(pictures("dog/1.jpg", "cat/1.jpg"), "first")
    second = folder(pictures("dog/2.jpg", "bat/2.jpg"), "second")
    dlpack("build", first, second, "-o", out)
    expected = [("cat/1.jpg", 1), ("dog/1.jpg", 2), ("bat/2.jpg", 0), ("dog/2.jpg", 2)]
    assert labels(dlpack, out) == expected


def test_images_are_told_by_content(dlpack, folder, out):
    images = {
        "a/png.JPEG": picture(1, kind="PNG"),
        "a/bare": picture(2),
        "b/webp.dat": picture(3, kind="WEBP"),
    }
    hidden = pictures(".ipynb_checkpoints/1.jpg", "a/._1.jpg", "__MACOSX/a/1.jpg")
    others = {"README": b"hello", "a/Thumbs.db": b""}
    said = dlpack("build", folder(images | hidden | others), "-o", out).stderr
    assert "3 hidden files" in said and "2 non-image files" in said
    assert info(dlpack, out)["classes"] == ["a", "b"]
    assert unpacked(dlpack, out) == images


def test_the_commonest_kind_of_file_that_is_passed_over_is_named(dlpack, folder, out):
    others = dict.fromkeys(["0.md", "1.json", "2.json", "3.json", "README"], b"{}")
    said = dlpack("build", folder(pictures("1.jpg", "2.jpg", "3.jpg") | others), "-o", out).stderr
    assert re.search(r"5 non-image files, such as \S+/\d\.json\.", said)


BAD = {
    "empty.jpg": b"",
    "page.png": b"<html>not found</html>",
    "cut.jpg": picture(size=(200, 200))[:1200],
    "cut.webp": picture(size=(200, 200), kind="WEBP")[:200],
    "a.heic": b"\0\0\0\x18ftypheic" + bytes(40),
    "a.avif": b"\0\0\0\x18ftypavif" + bytes(40),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_image_stops_the_build_by_name(dlpack, folder, out, name):
    source = folder({**pictures("a/1.jpg", "b/1.jpg"), f"b/{name}": BAD[name]})
    said = dlpack("build", source, "-o", out, status=1).stderr
    assert f"{source}/b/{name}: " in said and "--on-error skip" in said
    assert os.listdir(out.parent) == ["source"]


def test_skipped_files_are_named_and_the_numbers_close_up(dlpack, folder, out):
    source = folder(pictures("a/1.jpg", "c/1.jpg") | {f"b/{name}": BAD[name] for name in BAD})
    said = dlpack("build", source, "-o", out, "--on-error=skip", "--quiet").stderr
    assert [line.split(": ")[0] for line in said.splitlines()] == [
        f"Skipped {source}/b/{name}" for name in sorted(BAD)
    ]
    assert labels(dlpack, out) == [("a/1.jpg", 0), ("c/1.jpg", 2)]


def test_a_source_without_a_good_image_is_refused(dlpack, folder, out):
    for number, files in enumerate([{}, {"a/b.txt": b"text"}, {".a.jpg": picture()}]):
        assert (
            "no images" in dlpack("build", folder(files, str(number)), "-o", out, status=1).stderr
        )
    said = dlpack("build", folder(BAD), "-o", out, "--on-error", "skip", status=1).stderr
    assert "every sample was skipped" in said and not out.exists()


def test_links_are_followed_and_loops_and_pipes_do_not_hang(dlpack, folder, out):
    source = folder(pictures("a/1.jpg"))
    (source / "b").symlink_to(folder(pictures("2.jpg"), "elsewhere"))
    (source / "a/3.jpg").symlink_to("1.jpg")
    (source / "a/up").symlink_to("..")
    (source / "a/self").symlink_to("self")
    os.mkfifo(source / "a/pipe")
    dlpack("build", source, "-o", out)
    assert labels(dlpack, out) == [("a/1.jpg", 0), ("a/3.jpg", 0), ("b/2.jpg", 1)]
    os.mkfifo(source / "a/pipe.jpg")
    (source / "a/gone.jpg").symlink_to("nowhere")
    said = dlpack("build", source, "-o", out, "-f", "--on-error", "skip").stderr
    assert "pipe.jpg: it is a pipe" in said and "gone.jpg: it is a symbolic link" in said


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read anything")
def test_an_unreadable_file_stops_even_a_skipping_build(dlpack, folder, out):
    source = folder(pictures("a/1.jpg", "b/2.jpg"))
    (source / "b/2.jpg").chmod(0)
    said = dlpack("build", source, "-o", out, "--on-error", "skip", status=1).stderr
    assert "b/2.jpg: Permission denied" in said


def test_images_beside_class_folders_are_not_given_a_class(dlpack, folder, out):
    source = folder(pictures("cover.jpg", "a/1.jpg", "b/1.jpg"))
    said = dlpack("build", source, "-o", out, status=1).stderr
    assert "cover.jpg" in said and "outside the class folders" in said
    assert "cover.jpg" in dlpack("build", source, "-o", out, "--on-error", "skip").stderr
    assert labels(dlpack, out) == [("a/1.jpg", 0), ("b/1.jpg", 1)]


def test_an_empty_class_folder_keeps_its_number(dlpack, folder, out):
    source = folder(pictures("a/1.jpg", "c/1.jpg"))
    (source / "b").mkdir()
    assert "'b'" in dlpack("build", source, "-o", out).stderr
    assert labels(dlpack, out) == [("a/1.jpg", 0), ("c/1.jpg", 2)]


@pytest.mark.parametrize(
    "tops, status",
    [
        (["train", "val"], 1),
        (["Train", "test2017", "extra"], 1),
        (["train"], 1),
        (["train", "bus"], 0),
    ],
)
def test_splits_are_not_taken_for_classes(dlpack, folder, out, tops, status):
    source = folder(pictures(*(f"{top}/cat/1.jpg" for top in tops)))
    said = dlpack("build", source, "-o", out, status=status).stderr
    assert ("the splits" in said) == bool(status)


LIST = "zebra\ncafé\nsea lion\n"


@pytest.mark.parametrize(
    "content",
    [
        *(LIST.encode(name) for name in ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]),
        *(LIST.encode(name) for name in ["utf-32", "cp1252"]),
        *(LIST.replace("\n", end).encode() for end in ["\n", "\r\n", "\r", " \t\n\n", "\xa0\n "]),
        LIST.strip().encode(),
        f"# animals\n{LIST}".encode(),
    ],
)
def test_class_lists_are_read_as_people_save_them(dlpack, folder, out, content):
    source = folder({**pictures("café/1.jpg", "sea lion/1.jpg"), "classes.txt": content})
    dlpack("build", source, "-o", out, "--classes", source / "classes.txt")
    assert info(dlpack, out)["classes"] == LIST.splitlines()
    assert labels(dlpack, out) == [("café/1.jpg", 1), ("sea lion/1.jpg", 2)]


@pytest.mark.parametrize(
    "content, words",
    [
        (b"", "no classes"),
        (b"cats\ndog\ncats\n", "'cats' twice"),
        (b"cat\ndog\n", "'cats' is not in the --classes list, whose nearest name is 'cat'"),
        (bytes(9), "cannot be read as text"),
    ],
)
def test_a_wrong_class_list_is_refused(dlpack, folder, out, content, words):
    source = folder({**pictures("cats/1.jpg", "dog/1.jpg"), "list": content})
    said = dlpack("build", source, "-o", out, "--classes", source / "list", status=1).stderr
    assert words in said


def test_val_takes_the_classes_of_a_train_pack(dlpack, folder, out):
    train = out.with_name("train.dlpk")
    dlpack("build", folder(pictures("a/1.jpg", "b/1.jpg", "c/1.jpg"), "train"), "-o", train)
    dlpack("build", folder(pictures("a/2.jpg", "c/2.jpg"), "val"), "-o", out, "--classes", train)
    assert labels(dlpack, out) == [("a/2.jpg", 0), ("c/2.jpg", 2)]
    assert info(dlpack, train, out)["samples"] == 5


def test_names_that_are_no_utf8_come_back(dlpack, folder, out):
    files = pictures(os.fsdecode(b"caf\xe9/\xff.jpg"), "b/new\nline \x1b[31m.jpg")
    dlpack("build", folder(files), "-o", out)
    assert sorted(key for key, _ in labels(dlpack, out)) == sorted(files)
    assert unpacked(dlpack, out) == files


@pytest.mark.parametrize("name", ["@eaDir", "$Recycle.Bin", "lost+found", "__pycache__"])
def test_a_system_s_own_folders_are_neither_classes_nor_samples(dlpack, folder, out, name):
    source = folder(pictures("a/1.jpg", "b/1.jpg", f"{name}/1.jpg", f"a/{name}/1.jpg/thumb.jpg"))
    dlpack("build", source, "-o", out)
    assert labels(dlpack, out) == [("a/1.jpg", 0), ("b/1.jpg", 1)]


def test_class_folders_given_as_sources_get_a_note(dlpack, folder, out):
    source = folder(pictures("a/1.jpg", "b/1.jpg"))
    assert "get no labels" in dlpack("build", source / "a", source / "b", "-o", out).stderr
    assert "Note" not in dlpack("build", *source.glob("*/*"), "-fo", out).stderr


@pytest.mark.parametrize(
    ("folders", "noted"),
    [
        ("seg_test/cat seg_test/dog seg_train/cat seg_train/dog", True),
        ("part-1/pets/cat part-2/pets/cat part-2/pets/dog", True),
        ("cat/images dog/images", False),
        ("cat/tabby cat/manx dog/pug", False),
        ("cat cat/day cat/night dog/day", False),
    ],
)
def test_classes_that_repeat_their_subfolders_get_a_note(dlpack, folder, out, folders, noted):
    source = folder(pictures(*[f"{name}/1.jpg" for name in folders.split()]))
    assert ("both hold a folder" in dlpack("build", source, "-o", out).stderr) == noted
