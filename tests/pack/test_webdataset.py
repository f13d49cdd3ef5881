"""WebDataset shards as a source."""

import base64
import gzip
import io
import pickle
import tarfile

import numpy as np
import pytest
from PIL import Image
from support.packing import info, labels, make_pack, picture, rows, tar_bytes, unpacked, write_tree


@pytest.fixture
def pack(dlpack, tmp_path):
    """Packs one shard of these members into a.dlpk."""

    def run(members, *options, status=0):
        (tmp_path / "a.tar").write_bytes(tar_bytes(members))
        arguments = ["build", tmp_path / "a.tar", "-o", tmp_path / "a.dlpk", "-f", *options]
        return tmp_path / "a.dlpk", dlpack(*arguments, status=status).stderr

    return run


def types(dlpack, path):
    return {field["name"]: field["type"] for field in info(dlpack, path)["fields"]}


def labelled(*pairs):
    members = []
    for key, label in pairs:
        members += [(f"{key}.jpg", picture(label)), (f"{key}.cls", b"%d" % label)]
    return members


def npy(array):
    out = io.BytesIO()
    np.save(out, array)
    return out.getvalue()


def test_the_sample_shard_matches_its_members(dlpack, data, tmp_path):
    shard, out = data / "webdataset/sample.tgz", tmp_path / "a.dlpk"
    assert "WebDataset" in dlpack("build", shard, "-o", out).stderr
    with tarfile.open(shard) as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar}
    wanted = [(name[:-4], int(text)) for name, text in members.items() if name.endswith(".cls")]
    assert labels(dlpack, out) == wanted
    assert len(wanted) == 90 and len({label for _, label in wanted}) == 10
    assert unpacked(dlpack, out) == {k: v for k, v in members.items() if k.endswith(".png")}


@pytest.mark.parametrize("options", [[], ["--from", "webdataset"]])
def test_keys_that_repeat_across_shards_are_separate_samples(dlpack, data, tmp_path, options):
    dlpack("build", data / "webdataset/image{1..4}.tar", "-o", tmp_path / "a.dlpk", *options)
    keys = [key for key, _ in labels(dlpack, tmp_path / "a.dlpk")]
    assert len(keys) == 4 + 3 + 2 + 2 and len(set(keys)) == 7


def test_a_folder_of_unlike_shards_has_nullable_fields(dlpack, data, tmp_path):
    said = dlpack("build", data / "webdataset", "-o", tmp_path / "a.dlpk").stderr
    assert "11 of 101 samples have no 'label'" in said and "as a folder" not in said
    assert types(dlpack, tmp_path / "a.dlpk") == {"image": "image", "label": "class?"}


def test_members_that_lie_apart_are_joined_in_the_shards_order(dlpack, pack):
    members = labelled(("z", 5), ("a.b/m", 900), ("a", 1))
    out, _ = pack(members[::2] + members[:0:-2])
    assert labels(dlpack, out) == [("z", 5), ("a.b/m", 900), ("a", 1)]
    assert unpacked(dlpack, out)["a.b/m.jpg"] == picture(900)


def test_a_key_that_repeats_within_a_shard_gives_separate_samples(dlpack, pack):
    pairs = [("a", 1), ("a", 2), ("b", 3), ("a", 4)]
    out, said = pack([("b.jpg", picture()), *labelled(*pairs)])
    assert labels(dlpack, out) == [("b", None), *pairs] and "leaves out" not in said


def test_members_that_could_belong_to_either_sample_are_refused(dlpack, pack):
    members = [*labelled(("twice", 1), ("b", 2)), ("twice.cls", b"3")]
    assert "a.tar: twice: the key has a member twice" in pack(members, status=1)[1]
    assert labels(dlpack, pack(members, "--on-error", "skip")[0]) == [("b", 2)]


def test_each_kind_of_member(dlpack, pack):
    mask = Image.frombytes("P", (24, 16), bytes(range(192)) * 2)
    mask.putpalette(bytes(reversed(range(256))) * 3)
    mask_file = io.BytesIO()
    mask.save(mask_file, "PNG")
    grid = np.arange(6, dtype=">i2").reshape(2, 3)
    secret = pickle.dumps({"a": 1})
    first = {
        "JPG": picture(),
        "png": picture(kind="PNG"),
        "right.webp": picture(size=(8, 4), kind="WEBP"),
        "mask.png": mask_file.getvalue(),
        "cls": b" 12\r\n",
        "index": b"-3",
        "txt": "é \n".encode(),
        "json.gz": gzip.compress(b'{"a": 1}'),
        "grid.npy": npy(grid.T),
        "objects.npy": npy(np.array([{}], dtype=object)),
        "pyd": secret,
    }
    second = {"jpg": picture(), "grid.npy": npy(grid[:, :2]), "right.jpg": picture()}
    members = {f"1.{k}": v for k, v in first.items()} | {f"2.{k}": v for k, v in second.items()}
    out, _ = pack({"__meta__/1.txt": b"", "README": b"", **members})
    assert types(dlpack, out) == {
        "image": "image",
        "png": "image?",
        "right": "image",
        "label": "class?",
        "grid": "int16[?,2]",
        "index_": "int64?",
        "json": "text?",
        "mask": "mask?",
        "objects.npy": "bytes?",
        "pyd": "bytes?",
        "text": "text?",
    }
    one, two = rows(dlpack, out)
    assert (one["label"], one["index_"], one["text"], one["json"]) == (12, -3, "é \n", '{"a": 1}')
    assert one["grid"] == grid.T.tolist() and two["grid"] == grid[:, :2].tolist()
    assert base64.b64decode(one["pyd"]) == secret and two["pyd"] is None
    assert one["right"] == {"width": 8, "height": 4}


GOOD = npy(np.zeros((2, 3), np.float32))


@pytest.mark.parametrize(
    ("suffix", "good", "bad"),
    [
        ("cls", b"1", b"cat"),
        ("cls", b"1", b"1 2"),
        ("cls", b"1", b""),
        ("txt", b"a", b"\xff"),
        ("txt.gz", gzip.compress(b"a"), gzip.compress(b"a")[:-3]),
        ("npy", GOOD, GOOD[:-1]),
        ("npy", GOOD, GOOD[:20]),
        ("npy", GOOD, GOOD[:8] + b"\xff\xff" + GOOD[10:]),
        ("npy", GOOD, GOOD.replace(b"(2, 3), }" + b" " * 20, b"(" + b"9" * 22 + b", 3), }")),
        ("png", picture(kind="PNG"), b"no"),
    ],
    ids=range(10),
)
def test_a_bad_member_is_named_and_can_be_skipped(dlpack, pack, suffix, good, bad):
    members = {"a.jpg": picture(), f"a.{suffix}": good, "b.jpg": picture(), f"b.{suffix}": bad}
    assert "a.tar: b: " in pack(members, status=1)[1]
    assert [row["key"] for row in rows(dlpack, pack(members, "--on-error", "skip")[0])] == ["a"]


def test_classes_name_the_numbers_and_filters_use_them(dlpack, pack, tmp_path):
    (tmp_path / "names").write_text("cat\ndog\n")
    options = ["--classes", tmp_path / "names", "--filter", 'label == "dog"']
    assert labels(dlpack, pack(labelled(("a", 0), ("b", 1)), *options)[0]) == [("b", 1)]
    assert "no class 2" in pack(labelled(("a", 2)), *options, status=1)[1]


@pytest.mark.parametrize(
    ("pattern", "numbers"),
    [
        ("", [8, 9, 10]),
        ("s-{08..10}.tar.gz", [8, 9, 10]),
        ("s-{10..09}.tar.gz", [10, 9]),
        ("s-{10,0{8,9}}.tar.gz", [10, 8, 9]),
        ("s-09.tar.gz::shards/s-08.tar.gz", [9, 8]),
        ("s-0?.tar.gz", [8, 9]),
    ],
)
def test_patterns_and_folders_of_shards(dlpack, tmp_path, pattern, numbers):
    shards = {f"s-{n:02}.tar.gz": tar_bytes(labelled(("k", n)), "gz") for n in (8, 9, 10)}
    write_tree(tmp_path / "shards", shards)
    dlpack("build", f"shards/{pattern}", "-o", "a.dlpk", cwd=tmp_path)
    assert labels(dlpack, tmp_path / "a.dlpk") == [("k", n) for n in numbers]


def test_a_shard_that_a_pattern_misses_is_named(dlpack, tmp_path):
    (tmp_path / "s-0.tar").write_bytes(tar_bytes(labelled(("k", 1))))
    said = dlpack("build", "s-{0..99999999999}.tar", "-o", "a.dlpk", cwd=tmp_path, status=1).stderr
    assert "s-1.tar" in said


def test_an_unpacked_shard_is_not_packed_without_its_labels(dlpack, tmp_path):
    arguments = [write_tree(tmp_path / "s", dict(labelled(("a", 4)))), "-o", tmp_path / "a.dlpk"]
    assert "--from webdataset" in dlpack("build", *arguments, status=1).stderr
    dlpack("build", *arguments, "--from", "webdataset")
    assert labels(dlpack, tmp_path / "a.dlpk") == [("a", 4)]


def test_img2dataset_shards_are_no_class_tars(dlpack, tmp_path):
    files = {}
    for n in range(2):
        meta = b'{"caption": "x", "key": "%d", "width": 24, "height": 16}' % n
        members = {f"{n:09}.jpg": picture(), f"{n:09}.json": meta, f"{n:09}.txt": b"2 dogs"}
        files |= {f"{n:05}.tar": tar_bytes(members), f"{n:05}.parquet": b"PAR1"}
        files[f"{n:05}_stats.json"] = b'{"count": 1}'
    dlpack("build", write_tree(tmp_path / "s", files), "-o", tmp_path / "a.dlpk")
    assert types(dlpack, tmp_path / "a.dlpk") == {"image": "image", "json": "text", "text": "text"}


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        (["train-000000", "train-000001"], []),
        (["n01440764", "n01440765"], None),
        (["0", "1"], None),
    ],
)
def test_tars_of_images_alone_go_by_their_names(dlpack, tmp_path, names, classes):
    files = {f"{name}.tar": tar_bytes({"1.JPEG": picture()}) for name in names}
    dlpack("build", write_tree(tmp_path / "s", files), "-o", tmp_path / "a.dlpk")
    assert info(dlpack, tmp_path / "a.dlpk")["classes"] == (names if classes is None else classes)


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        ("txt", b"0 0.5 0.5 0.5 0.5\n"),
        (
            "xml",
            b"<annotation><object><name>a</name><bndbox><xmin>6</xmin><ymin>4</ymin>"
            b"<xmax>18</xmax><ymax>12</ymax></bndbox></object></annotation>",
        ),
    ],
    ids=["yolo", "voc"],
)
def test_tars_of_images_beside_their_boxes_are_no_shards(dlpack, pack, suffix, content):
    out, _ = pack({"1.jpg": picture(), f"1.{suffix}": content})
    assert rows(dlpack, out)[0]["boxes"] == [[6, 4, 18, 12]]


@pytest.mark.parametrize(
    "names",
    [
        "cat/1.jpg cat/1.png dog/1.jpg dog/1.png",
        "cat/1.jpg cat/1.txt cat/2.jpg dog/1.jpg",
        "cat.1.jpg cat.2.jpg dog.1.jpg dog.2.jpg",
        "a_jpg.rf.e1.jpg a_jpg.rf.f2.jpg",
    ],
)
def test_tars_of_plain_files_are_no_shards(dlpack, pack, names):
    members = {name: b"a note" if name.endswith("txt") else picture() for name in names.split()}
    keys = [key for key, _ in labels(dlpack, pack(members)[0])]
    assert keys == [name for name in members if not name.endswith("txt")]


def repacked(dlpack, path):
    dlpack("unpack", path, "--to", "webdataset", "-o", path.with_name("shards"))
    dlpack("build", path.with_name("shards"), "-o", path.with_name("b.dlpk"))
    return rows(dlpack, path.with_name("b.dlpk"))


@pytest.mark.parametrize(
    "members",
    [
        {"a.jpg": picture(), "a.caption.txt": b"a, cat\n"},
        {"a.cls": b"1", "a.tar": tar_bytes({"b.txt": b"inner"})},
        {"a.cls": b"1", "a.zip": b"no archive", "a.beton": b"no samples"},
    ],
    ids=["table", "archive", "container"],
)
def test_a_value_in_our_own_shard_is_never_taken_for_a_source(dlpack, pack, members):
    # Beside an image, archives are left closed.
    out, _ = pack(members | {"z.jpg": picture()}, "--from=webdataset", "--filter", "key == 'a'")
    assert repacked(dlpack, out) == rows(dlpack, out)


def test_keys_in_a_systems_own_folders_survive_shards(dlpack, build, tmp_path):
    keys = ["lost+found/a", "b/@eaDir/c", "d"]
    out = make_pack(build, tmp_path, "keys", *keys)
    assert [row["key"] for row in repacked(dlpack, out)] == keys


def test_control_characters_in_a_suffix_become_underscores(dlpack, pack):
    out, _ = pack({"a.jpg": picture(), "a.é\x92\x7f.txt": b"x"}, "--from", "webdataset")
    assert rows(dlpack, out)[0]["é__"] == "x"
