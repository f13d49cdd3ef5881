"""What `dlpack unpack --to` writes is read by other tools, and packs to the same labels again."""

import io
import json
import os
import random
import resource
import subprocess
import tarfile
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.packing import info, make_pack, picture, read_tree, rows, tar_bytes, write_tree

LABELLED = ["coco", "voc", "yolo"]
ODD_NAMES = ['a "b" <c> & \\d', "yes", "# é: [1]", "007"]


@pytest.fixture
def trip(dlpack, tmp_path):
    """Packs a source, unpacks that into out/ and packs it again. Gives both packs and the notes."""

    def run(source, target, *options):
        first, second = tmp_path / "first.dlpk", tmp_path / "second.dlpk"
        dlpack("build", source, "-o", first, *options)
        said = dlpack("unpack", first, "-o", tmp_path / "out", "--to", target).stderr
        dlpack("build", tmp_path / "out", "-o", second)
        return first, second, said

    return run


def by_stem(dlpack, pack):
    found = rows(dlpack, pack)
    stems = [os.path.splitext(os.path.basename(row.pop("key")))[0] for row in found]
    return sorted(zip(stems, found, strict=True), key=lambda pair: pair[0])


def assert_same_labels(dlpack, first, second, fields=None, exact=True):
    assert info(dlpack, first)["classes"] == info(dlpack, second)["classes"]
    for (stem, a), (again, b) in zip(by_stem(dlpack, first), by_stem(dlpack, second), strict=True):
        assert stem == again
        for field in fields or a.keys() - {"index"}:
            if exact or field not in ("boxes", "polygons", "keypoints"):
                assert a[field] == b[field], (stem, field)
                continue
            # YOLO's fractions are rounded to float32 once more on their way back.
            for wanted, got in zip(a[field], b[field], strict=True):
                np.testing.assert_allclose(got, wanted, atol=1e-3)


def coco_source(folder, names=("a.jpg",), classes=("cat",), image=None, size=(24, 16), **more):
    """Each image has an object of each class."""
    file = {
        "images": [
            {"id": i + 5, "file_name": name, "width": size[0], "height": size[1]}
            for i, name in enumerate(names)
        ],
        "annotations": [
            {"id": 100 * i + c, "image_id": i + 5, "category_id": 2 * c + 1, **more}
            | {"bbox": [1 / 3 + i, c, 8.25, 4]}
            for i in range(len(names))
            for c in range(len(classes))
        ],
        "categories": [{"id": 2 * c + 1, "name": name} for c, name in enumerate(classes)],
    }
    if "keypoints" in more:
        file["categories"][0] |= {"keypoints": ["left_eye", "right_eye"], "skeleton": [[1, 2]]}
    files = {f"images/{name}": image or picture(i) for i, name in enumerate(names)}
    return write_tree(folder / "source", {**files, "labels.json": json.dumps(file).encode()})


@pytest.mark.parametrize(
    ("source", "target"),
    [
        *[(name, "webdataset") for name in ("coco", "voc2012", "masks", "webdataset")],
        ("coco", "coco"),
        ("voc-bccd", "voc"),
        ("voc2012", "voc"),
        ("yolo", "yolo"),
        ("yolo-polygons", "yolo"),
        ("yolo-polygons", "coco"),
    ],
)
def test_shared_data_comes_back_with_the_same_labels(dlpack, data, trip, source, target):
    first, second, said = trip(data / source, target)
    assert "cannot hold the field" not in said
    assert_same_labels(dlpack, first, second, exact=target != "yolo")
    if target in ("coco", "webdataset"):
        assert info(dlpack, first)["class_ids"] == info(dlpack, second)["class_ids"]


@pytest.mark.parametrize("target", ["voc", "webdataset"])
def test_masks_come_back_value_for_value(dlpack, data, trip, tmp_path, target):
    _, second, _ = trip(data / "voc2012", target)
    dlpack("unpack", second, "-o", tmp_path / "last", "--to", "voc")
    name = "SegmentationClass/2007_000063.png"
    [original] = (data / "voc2012").rglob(name)
    wanted, got = Image.open(original), Image.open(tmp_path / "last" / name)
    assert got.tobytes() == wanted.tobytes() and got.getpalette() == wanted.getpalette()


def test_sixteen_bit_masks_keep_their_values(dlpack, tmp_path):
    values, file = np.arange(16 * 24, dtype=np.uint16).reshape(16, 24) * 170, io.BytesIO()
    Image.fromarray(values).save(file, "PNG")
    source = write_tree(tmp_path / "s", {"images/a.jpg": picture(), "masks/a.png": file.getvalue()})
    dlpack("build", source, "-o", tmp_path / "a.dlpk")
    dlpack("unpack", tmp_path / "a.dlpk", "-o", tmp_path / "out", "--to", "voc")
    assert (np.array(Image.open(tmp_path / "out/SegmentationClass/a.png")) == values).all()


def test_pycocotools_finds_the_original_annotations(dlpack, data, tmp_path):
    read = pytest.importorskip("pycocotools.coco").COCO
    dlpack("build", data / "coco", "-o", tmp_path / "a.dlpk")
    dlpack("unpack", tmp_path / "a.dlpk", "-o", tmp_path / "out", "--to", "coco")
    ours, captions = (
        read(tmp_path / f"out/annotations/{n}.json") for n in ("instances", "captions")
    )
    kinds = ("instances", "person_keypoints", "captions")
    files = [next((data / "coco").rglob(f"{kind}*.json")) for kind in kinds]
    theirs, poses = read(files[0]), read(files[1])
    their_captions = json.loads(files[2].read_text())["annotations"]
    assert {i: c["name"] for i, c in ours.cats.items()} == {
        i: c["name"] for i, c in theirs.cats.items()
    }
    assert all(ours.cats[1][key] == poses.cats[1][key] for key in ("keypoints", "skeleton"))
    assert ours.imgs.keys() == theirs.imgs.keys()
    for image, entry in ours.imgs.items():
        assert (tmp_path / "out/images" / entry["file_name"]).is_file()
        assert [a["caption"] for a in captions.imgToAnns[image]] == [
            a["caption"] for a in their_captions if a["image_id"] == image
        ]
        for got, wanted in zip(ours.imgToAnns[image], theirs.imgToAnns[image], strict=True):
            assert all(got[key] == wanted[key] for key in ("category_id", "bbox", "iscrowd"))
            assert got["area"] == pytest.approx(wanted["area"])
            assert ours.annToRLE(got) == theirs.annToRLE(wanted)
            assert got["keypoints"] == poses.anns.get(wanted["id"], {}).get("keypoints", [0] * 51)


@pytest.mark.parametrize("target", [*LABELLED, "webdataset"])
def test_odd_class_names_stay_text(dlpack, trip, tmp_path, target):
    first, second, _ = trip(coco_source(tmp_path, ["a & b.jpg"], ODD_NAMES), target)
    assert_same_labels(dlpack, first, second, ["boxes", "box_labels"], exact=target != "yolo")
    if target == "voc":
        tree = ElementTree.parse(tmp_path / "out/Annotations/a & b.xml")
        assert [name.text for name in tree.iter("name")] == ODD_NAMES


def test_poses_come_back_from_yolo(dlpack, trip, tmp_path):
    source = coco_source(
        tmp_path, keypoints=[3, 2.5, 2, 0, 0, 0], segmentation=[[1, 1, 5, 1, 5, 4]]
    )
    first, second, said = trip(source, "yolo")
    assert_same_labels(dlpack, first, second, ["boxes", "keypoints"], exact=False)
    assert "flip_idx: [1, 0]" in (tmp_path / "out/data.yaml").read_text()
    assert all(lost in said for lost in ("'polygons'", "'image_id'", "skeleton", "original ids"))


def test_yolo_joins_outlines_without_adding_area(dlpack, trip, tmp_path):
    triangles = [[0, 0, 4, 0, 4, 4], [10, 0, 14, 0, 14, 4], [10, 8, 14, 8, 14, 12]]
    _, second, said = trip(coco_source(tmp_path, segmentation=triangles), "yolo")
    [[outline]] = rows(dlpack, second)[0]["polygons"]
    x, y = np.array(outline).T
    assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pytest.approx(3 * 8)
    assert "joined" in said


@pytest.mark.parametrize("target", [*LABELLED, "webdataset"])
@pytest.mark.parametrize(("orientation", "exif"), [(3, "apply"), (6, "apply"), (6, "ignore")])
def test_files_fit_their_labels_whether_or_not_a_reader_turns_them(
    dlpack, trip, tmp_path, target, orientation, exif
):
    file = picture(orientation=orientation)
    wanted = Image.open(io.BytesIO(file))
    wanted = ImageOps.exif_transpose(wanted) if exif == "apply" else wanted
    source = coco_source(tmp_path, image=file, size=wanted.size)
    first, second, said = trip(source, target, "--exif", exif)
    assert_same_labels(dlpack, first, second, ["width", "boxes"], exact=target != "yolo")
    dlpack("unpack", second, "-o", tmp_path / "last")
    got = Image.open(next((tmp_path / "last").rglob("*.jpg")))
    assert "EXIF" in said and not got.getexif()
    # It is a JPEG again, of quality 95.
    assert np.abs(np.array(got, int) - np.array(wanted)).mean() < 4


@pytest.mark.parametrize("target", LABELLED)
def test_images_with_one_stem_keep_their_own_labels(dlpack, trip, tmp_path, target):
    names = ["a.jpg", "a.jpeg", "b/c.jpg", "b_c.jpg", "tab\t.jpg", "x" * 251 + ".jpg"]
    first, second, said = trip(coco_source(tmp_path, names), target)
    assert "another name" in said
    dlpack("unpack", second, "-o", tmp_path / "last")
    files = read_tree(tmp_path / "last")
    got = {files[row["key"]]: round(row["boxes"][0][0]) for row in rows(dlpack, second)}
    assert got == {picture(i): i for i in range(len(names))}


@pytest.mark.parametrize("target", [*LABELLED, "webdataset"])
def test_a_filter_selects_and_nothing_is_written_over(dlpack, tmp_path, target):
    pack, out = tmp_path / "a.dlpk", tmp_path / "out"
    dlpack("build", coco_source(tmp_path, ["a.jpg", "b.jpg"]), "-o", pack)
    arguments = ["unpack", pack, "-o", out, "--to", target, "--filter", "image_id == 6"]
    dlpack(*arguments)
    dlpack("build", out, "-o", tmp_path / "b.dlpk")
    assert [stem for stem, _ in by_stem(dlpack, tmp_path / "b.dlpk")] == ["b"]
    files = read_tree(out)
    kept = max(files, key=lambda name: (out / name).stat().st_mtime_ns)
    for name in files.keys() - {kept}:
        (out / name).unlink()
    assert "--force" in dlpack(*arguments, status=1).stderr and list(read_tree(out)) == [kept]
    dlpack(*arguments, "--force")
    assert read_tree(out) == files


@pytest.mark.parametrize("target", LABELLED)
def test_a_pack_without_labels_for_the_target_is_refused(dlpack, build, tmp_path, target):
    pack = make_pack(build, tmp_path, "keys", "a.jpg")
    said = dlpack("unpack", pack, "-o", tmp_path / "out", "--to", target, status=1).stderr
    assert "--to webdataset" in said and not (tmp_path / "out").exists()


def test_coco_renumbers_image_ids_that_repeat(dlpack, tmp_path):
    dlpack("build", coco_source(tmp_path), "-o", tmp_path / "a.dlpk")
    twice = [tmp_path / "a.dlpk"] * 2
    assert "repeat" in dlpack("unpack", *twice, "-o", tmp_path / "out", "--to", "coco").stderr
    file = json.loads((tmp_path / "out/annotations/instances.json").read_text())
    assert (
        [a["image_id"] for a in file["annotations"]] == [i["id"] for i in file["images"]] == [1, 2]
    )


def test_shards_hold_every_kind_of_field(dlpack, build, trip, tmp_path):
    first, second, said = trip(make_pack(build, tmp_path, "fields"), "webdataset")
    assert "Note" not in said and info(dlpack, first)["fields"] == info(dlpack, second)["fields"]
    assert_same_labels(dlpack, first, second)


KEYS = ["a.b", "a.c", "a.b", "a.b", "", "../up", "/top//x/", "__x__/a", ".hidden", "%2E", "é" * 200]


def test_keys_survive_in_shards(dlpack, build, trip, tmp_path):
    _, second, _ = trip(make_pack(build, tmp_path, "keys", *KEYS), "webdataset")
    assert [row["key"] for row in rows(dlpack, second)] == KEYS
    with tarfile.open(tmp_path / "out/shard-000000.tar") as tar:
        assert not any(name.startswith("/") or ".." in name for name in tar.getnames())


def test_shards_of_other_datasets_are_not_mixed(dlpack, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        dlpack(
            "build", coco_source(tmp_path / name, classes=[name]), "-o", tmp_path / "x.dlpk", "-f"
        )
        dlpack("unpack", tmp_path / "x.dlpk", "-o", tmp_path / "out" / name, "--to", "webdataset")
    said = dlpack("build", tmp_path / "out", "-o", tmp_path / "y.dlpk", status=1).stderr
    assert "other fields or classes" in said


def test_a_damaged_manifest_or_member_never_crashes(dlpack, build, tmp_path):
    dlpack(
        "unpack", make_pack(build, tmp_path, "fields"), "-o", tmp_path / "out", "--to=webdataset"
    )
    with tarfile.open(tmp_path / "out/shard-000000.tar") as tar:
        members = {member.name: tar.extractfile(member).read() for member in tar}
    rng = random.Random(2)
    for name in [*members, *["__dlpack__"] * 10]:
        content = bytearray(members[name])
        for _ in range(2):
            content[rng.randrange(len(content))] = rng.choice(b'0129[]",?-.')
        (tmp_path / "a.tar").write_bytes(tar_bytes(members | {name: bytes(content)}))
        arguments = [build / "dlpack", "build", tmp_path / "a.tar", "-o", tmp_path / "a.dlpk", "-f"]
        done = subprocess.run(arguments, capture_output=True, timeout=60)
        assert done.returncode == 0 or done.stderr.count(b"dlpack: ") == 1, done.stderr
        assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr


def test_a_full_disk_leaves_no_partial_shard(dlpack, build, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    arguments = [make_pack(build, tmp_path, "fields"), "-o", tmp_path / "out", "--to=webdataset"]
    assert "shard-000000.tar" in dlpack("unpack", *arguments, status=1, preexec_fn=limit).stderr
    assert read_tree(tmp_path / "out") == {}
