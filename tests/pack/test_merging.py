"""Packs as a source: merging, subsets and encoding anew."""

import json

import pytest
from support.packing import (
    info,
    labels,
    make_pack,
    picture,
    pictures,
    rows,
    tar_bytes,
    unpacked,
    write_tree,
)


@pytest.fixture
def pack(dlpack, tmp_path):
    def run(name, files, *options):
        out = tmp_path / f"{name}.dlpk"
        dlpack("build", write_tree(tmp_path / name, files), "-o", out, *options)
        return out

    return run


def coco(categories, used, **category):
    objects = {"id": 1, "image_id": 1, "category_id": used, "bbox": [1, 2, 8, 4]}
    if category:
        objects["keypoints"] = [1, 1, 2, 3, 3, 2]
    file = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 24, "height": 16}],
        "annotations": [objects],
        "categories": [{"id": id, "name": name, **category} for name, id in categories.items()],
    }
    return {"a.jpg": picture(), "labels.json": json.dumps(file).encode()}


def test_packing_a_pack_gives_the_same_file(dlpack, build, pack, tmp_path):
    mixed = {
        "a/turned.jpg": picture(orientation=6),
        "a/upside-down.tif": picture(kind="TIFF", orientation=3),
        "b/plain.bmp": picture(kind="BMP"),
        "b/plain.png": picture(kind="PNG"),
    }
    for first in [
        pack("kept", mixed),
        pack("ignored", mixed, "--exif", "ignore"),
        pack("encoded", mixed, "--encode", "webp"),
        pack("raw", mixed, "--encode", "raw"),
        pack("poses", coco({"a": 3}, 3, keypoints=["left", "right"], skeleton=[[1, 2]])),
        make_pack(build, tmp_path, "fields"),
    ]:
        dlpack("build", first, "-o", tmp_path / "again.dlpk", "--force")
        assert (tmp_path / "again.dlpk").read_bytes() == first.read_bytes(), first


def test_two_packs_are_joined_without_encoding_and_their_classes_go_by_name(dlpack, pack, tmp_path):
    one, two = pictures("dog/1.jpg", "eel/2.jpg"), pictures("cat/3.jpg", "dog/4.jpg")
    out = tmp_path / "both.dlpk"
    assert "new numbers" in dlpack("build", pack("one", one), pack("two", two), "-o", out).stderr
    assert info(dlpack, out)["classes"] == ["dog", "eel", "cat"]
    assert labels(dlpack, out) == list(zip(one | two, [0, 1, 2, 0], strict=True))
    assert unpacked(dlpack, out) == one | two


def test_a_subset_can_be_shrunk_and_its_boxes_follow(dlpack, pack, tmp_path):
    both = [pack("a", coco({"a": 3, "b": 7}, 3)), pack("b", coco({"b": 7, "c": 9}, 9))]
    out = tmp_path / "out.dlpk"
    dlpack("build", *both, "-o", out, "--filter", 'box_labels == "c"', "--max-side", 12)
    [row] = rows(dlpack, out)
    assert (row["width"], row["boxes"], row["box_labels"]) == (12, [[0.5, 1, 4.5, 3]], [2])
    assert info(dlpack, out)["class_ids"] == [3, 7, 9]


def test_ids_that_clash_are_dropped_with_a_note(dlpack, pack, tmp_path):
    both = [pack("a", coco({"a": 3}, 3)), pack("b", coco({"b": 3}, 3))]
    assert "ids are dropped" in dlpack("build", *both, "-o", tmp_path / "out.dlpk").stderr
    assert info(dlpack, tmp_path / "out.dlpk")["class_ids"] == [0, 1]


def test_classes_renumber_and_those_not_listed_are_refused(dlpack, pack, tmp_path):
    (tmp_path / "names").write_text("c\nb\n")
    out = tmp_path / "out.dlpk"
    arguments = [pack("a", pictures("a/1.jpg", "b/1.jpg", "c/1.jpg")), "-o", out]
    arguments += ["--classes", tmp_path / "names"]
    assert "(a/1.jpg): its class 'a'" in dlpack("build", *arguments, status=1).stderr
    dlpack("build", *arguments, "--on-error", "skip")
    assert labels(dlpack, out) == [("b/1.jpg", 1), ("c/1.jpg", 0)]


def test_a_field_that_one_pack_lacks_is_null_there(dlpack, pack, tmp_path):
    both = [pack("flat", pictures("1.jpg")), pack("classes", pictures("a/2.jpg", "b/3.jpg"))]
    dlpack("build", *both, "-o", tmp_path / "out.dlpk")
    assert labels(dlpack, tmp_path / "out.dlpk") == [
        ("1.jpg", None),
        ("a/2.jpg", 0),
        ("b/3.jpg", 1),
    ]


def test_packs_that_mean_other_things_are_refused(dlpack, pack, tmp_path):
    def refusal(*sources):
        return dlpack("build", *sources, "-o", tmp_path / "out.dlpk", status=1).stderr

    named = pack("named", pictures("a/1.jpg", "b/1.jpg"))
    numbered = pack("numbered", {"s.tar": tar_bytes({"1.jpg": picture(), "1.cls": b"1"})})
    worded = pack("worded", {"s.tar": tar_bytes({"1.jpg": picture(), "1.label.txt": b"a"})})
    poses = [pack(k, coco({"a": 1}, 1, keypoints=[k, "x"])) for k in ("nose", "tail")]
    assert "only numbers" in refusal(named, numbered)
    assert "'label' is text" in refusal(named, worded)
    assert "keypoint_names" in refusal(*poses)
    assert "--exif" in refusal(poses[0], "--exif", "ignore")
    assert "no .dlpk file" in refusal(named, tmp_path / "named")


def test_the_output_is_never_among_the_sources(dlpack, pack, tmp_path):
    folder = write_tree(tmp_path / "packs", {"a.dlpk": pack("a", pictures("1.jpg")).read_bytes()})
    dlpack("build", folder, "-o", folder / "all.dlpk")
    for source in (folder, f"{folder}/*.dlpk"):
        said = dlpack("build", source, "-o", folder / "all.dlpk", "--force", status=1).stderr
        assert "never overwritten" in said


def test_a_damaged_sample_is_named_and_can_be_skipped(dlpack, pack, tmp_path):
    files = pictures("1.jpg", "2.jpg")
    source, out = pack("a", files), tmp_path / "out.dlpk"
    content = bytearray(source.read_bytes())
    content[content.index(files["2.jpg"]) + 200] ^= 1
    source.write_bytes(content)
    assert "sample 1 (2.jpg): it is damaged" in dlpack("build", source, "-o", out, status=1).stderr
    dlpack("build", source, "-o", out, "--on-error", "skip")
    assert unpacked(dlpack, out) == {"1.jpg": files["1.jpg"]}
