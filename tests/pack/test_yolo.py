"""`dlpack build` on YOLO's label files."""

import numpy as np
import pytest
from support.label_files import SAVED_AS, Packer, as_bytes, images
from support.packing import picture, tar_bytes, zip_bytes

ROW = "1 0.5 0.25 0.25 0.5\n"
BOX = [75, 0, 125, 50]
NAMES = "names: [cat, dog]\n"


@pytest.fixture
def pack(dlpack, tmp_path):
    return Packer(dlpack, tmp_path)


def one(rows, config=NAMES):
    return {**images("images/a.jpg"), "labels/a.txt": rows, "data.yaml": config}


def two_splits(images_at="images/{}/", labels_at="labels/{}/", val="val"):
    """One name in both, with class 0 in train and class 1 in val."""
    files = images(images_at.format("train") + "1.jpg", images_at.format(val) + "1.jpg")
    files[labels_at.format("train") + "1.txt"] = "0" + ROW[1:]
    files[labels_at.format(val) + "1.txt"] = ROW
    return files


def labels(packed):
    return [row["box_labels"] for row in packed.rows]


def written(folder, row):
    text = (folder / row["key"].replace("images", "labels").replace(".jpg", ".txt")).read_text()
    return [np.array(line.split(), float) for line in text.splitlines()]


def test_coco_boxes_match_their_files(pack, data):
    packed = pack(data / "yolo")
    found = sum(labels(packed), [])
    assert (len(packed.rows), len(found), len(set(found)), found.count(0)) == (10, 80, 23, 25)
    assert len(packed.classes) == 80 and "images/train2017" in packed.said
    for row in packed.rows:
        lines, size = np.array(written(data / "yolo", row)), [row["width"], row["height"]]
        centre, half = lines[:, 1:3] * size, lines[:, 3:] * size / 2
        assert row["box_labels"] == lines[:, 0].tolist()
        np.testing.assert_allclose(
            row["boxes"], np.hstack([centre - half, centre + half]), atol=0.01
        )


def test_coco_polygons_keep_their_class_numbers(pack, data):
    packed = pack(data / "yolo-polygons")
    found = sum(labels(packed), [])
    assert (len(found), len(set(found)), found.count(1)) == (81, 23, 25)
    assert packed.classes[:2] == ["0", "person"] and packed.classes[90] == "toothbrush"
    assert sum(len(p[0]) for row in packed.rows for p in row["polygons"]) == 3377
    for row in packed.rows:
        for i, line in enumerate(written(data / "yolo-polygons", row)):
            points = line[1:].reshape(-1, 2) * [row["width"], row["height"]]
            np.testing.assert_allclose(row["polygons"][i], [points], atol=0.01)
            np.testing.assert_allclose(row["boxes"][i], [*points.min(0), *points.max(0)], atol=0.01)


@pytest.mark.parametrize(
    ("config", "classes"),
    [
        ("nc: 2\nnames:\n- cat\n- dog\n", ["cat", "dog"]),
        ("names:\n  1: no\n  '0': 'yes' # words, not booleans\n", ["yes", "no"]),
        ("nc:\u00a03\n", ["0", "1", "2"]),
        ("names: data/my.list\n", ["ant", "bee"]),
    ],
)
def test_ways_to_name_classes(pack, config, classes):
    packed = pack(one(ROW, config) | {"my.list": "ant\nbee\n"})
    assert (packed.classes, labels(packed), packed.rows[0]["boxes"]) == (classes, [[1]], [BOX])


@pytest.mark.parametrize("archive", [None, tar_bytes, zip_bytes])
@pytest.mark.parametrize(
    ("files", "config"),
    [
        (two_splits(), "train: images/train\nval: [images/val]\ntest:\n"),
        (two_splits(), "path: ../datasets/pets\ntrain: images/train\nval: images\\val\n"),
        (two_splits(), "train: /content/pets/images/train\nval: C:/pets/images/val/\n"),
        (two_splits(), ""),
        (
            two_splits("{}/images/", "{}/labels/", "valid"),
            "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n",
        ),
        (
            two_splits() | {"a.txt": "./images/train/1.jpg\n", "b.txt": "/x/images/val/1.jpg\n"},
            "train: a.txt\nval: b.txt\n",
        ),
    ],
)
def test_several_splits_need_a_choice(pack, files, config, archive):
    source = files | {"data.yaml": NAMES + config}
    if archive:
        wrapped = {f"pets/{name}": content for name, content in as_bytes(source).items()}
        source = pack.write({"pets": archive(wrapped)}) / "pets"
    assert "--split train" in pack.refused(source)
    assert labels(pack(source, "--split", "train")) == [[0]]
    assert labels(pack(source, "--split", "val")) == [[1]]
    assert "'test'" in pack.refused(source, "--split", "test")


def test_one_folder_as_train_and_val_is_read_once(pack):
    assert labels(pack(one(ROW, NAMES + "train: images\nval: images\n"))) == [[1]]


def test_the_yaml_as_source_leads_to_its_dataset(pack):
    config = NAMES + "path: ../pets\ntrain: images/train\nval: images/val\n"
    top = pack.write(two_splits("pets/images/{}/", "pets/labels/{}/") | {"conf/pets.yaml": config})
    assert pack(top / "conf/pets.yaml", "--split", "val").names("box_labels") == {
        "images/val/1.jpg": ["dog"]
    }


def test_a_splits_folder_is_never_taken_for_another(pack):
    config = NAMES + "train: ../train/images\nval: ../valid/images\n"
    top = pack.write(two_splits("{}/images/", "{}/labels/", "valid") | {"data.yaml": config})
    assert labels(pack(top / "train", "--labels", top / "data.yaml")) == [[0]]
    pack.refused(top / "train", "--labels", top / "data.yaml", "--split", "val")


def test_darknet_and_labelimg(pack):
    beside = images("obj/a.jpg") | {"obj/a.txt": ROW}
    darknet = {
        "obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names\n",
        "obj.names": "cat\ndog\n",
        "train.txt": "data/obj/a.jpg\n",
    }
    archive = pack.write({"a.zip": zip_bytes(beside | darknet)}) / "a.zip"
    for source in beside | darknet, archive, beside | {"obj/classes.txt": "cat\ndog\n"}:
        assert pack(source).names("box_labels") == {"obj/a.jpg": ["dog"]}
    assert labels(pack(beside)) == labels(pack(images("a.jpg"), "--labels", pack.write(beside)))
    assert "classes.txt:2" in pack.refused(beside | {"classes.txt": "cat\n\ndog\n"})
    assert "different" in pack.refused(beside | {"classes.txt": "a\nb", "obj/classes.txt": "b\na"})


def test_captions_beside_images_are_no_labels(pack):
    assert [*pack(images("a.jpg") | {"a.txt": "2 dogs on a 3 m wall"}).types] == ["image"]


def test_empty_and_missing_label_files_are_normal(pack):
    files = one(ROW) | images("images/b.jpg", "images/c.jpg") | {"labels/b.txt": ""}
    assert labels(pack(files)) == [[1], [], []]
    assert labels(pack(files, "--missing", "skip")) == [[1]]


def test_images_without_any_label_file_are_refused(pack):
    assert "--missing empty" in pack.refused(images("a.jpg"), "--from", "yolo")
    assert labels(pack(images("a.jpg"), "--from", "yolo", "--missing", "empty")) == [[]]


def test_dots_and_doubled_extensions_in_names(pack):
    files = images("a_jpg.rf.1.jpg", "b.jpg.jpg") | {"a_jpg.rf.1.txt": ROW, "b.jpg.txt": ROW}
    assert labels(pack(files)) == [[1], [1]]


def test_a_label_without_its_image_goes_to_no_other(pack):
    files = images("images/x/1.jpg", "images/y/2.jpg")
    files |= {"labels/x/1.txt": ROW, "labels/x/2.txt": ROW}
    packed = pack(files)
    assert labels(packed) == [[1], []] and "labels/x/2.txt" in packed.said
    assert "labels/x/2.txt" in pack.refused(files, "--missing", "stop")


def test_rounding_is_clipped_and_counted_but_an_overhang_is_kept(pack):
    packed = pack(one("0 0.1249995 0.5 0.25 1\n0 0 0.5 0.5 1\n0 0.85 0.5 0.3 1\n"))
    expected = [[0, 0, 50, 100], [-50, 0, 50, 100], [140, 0, 200, 100]]
    np.testing.assert_allclose(packed.rows[0]["boxes"], expected, atol=0.001)
    assert packed.rows[0]["boxes"][0][0] == 0
    assert "clipped 1 of" in " ".join(packed.said.split())


def test_fractions_are_of_the_upright_image(pack):
    turned = {"images/a.jpg": picture(size=(100, 200), orientation=6)}
    assert pack(one(ROW) | turned).rows[0]["boxes"] == [BOX]


def test_boxes_and_polygons_may_be_mixed(pack):
    (row,) = pack(one(ROW + "0 0.25 0.25 0.75 0.5 0.5 1\n")).rows
    assert row["boxes"] == [BOX, [50, 25, 150, 100]]
    assert row["polygons"] == [[], [[[50, 25], [150, 50], [100, 100]]]]


@pytest.mark.parametrize(
    ("values", "points", "visibility"),
    [(2, "0.5 0.25 0 0", 2), (3, "0.5 0.25 1 0 0 0", 1), (3, "0.5 0.25 0.9 0 0 0.1", 2)],
)
def test_poses(pack, values, points, visibility):
    packed = pack(
        one(f"{ROW[:-1]} {points}\n", f"{NAMES}kpt_shape: [2, {values}]\nflip_idx: [1, 0]")
    )
    assert packed.rows[0]["keypoints"] == [[[100, 25, visibility], [0, 0, 0]]]
    assert packed.rows[0]["boxes"] == [BOX]
    assert b"flip_pairs\x000-1\x00" in packed.path.read_bytes()


def test_poses_without_kpt_shape_are_not_silently_polygons(pack):
    assert "kpt_shape: [2, 3]" in pack.refused(one(f"{ROW[:-1]} 0.5 0.25 2 0 0 0\n"))
    assert "kpt_shape" in pack(one(f"{ROW[:-1]} 0.5 0.25 0.55 0.3\n")).said


def test_a_confidence_is_no_coordinate(pack):
    files = one(f"{ROW[:-1]} 0.75\n0 0.25 0.25 0.75 0.5 0.5 1 0.5\n")
    first, second = pack(files | images("images/b.jpg") | {"labels/b.txt": ROW}).rows
    assert first["boxes"] == [BOX, [50, 25, 150, 100]]
    assert (first["confidence"], second["confidence"]) == ([0.75, 0.5], [None])


@pytest.mark.parametrize("way", SAVED_AS)
def test_files_as_people_save_them(pack, way):
    texts = {
        "labels/a.txt": ROW + "1.0e+00\t.5  2.5e-1 0.25 0.5\n1 0,5 0,25 0,25 0,5\n",
        "data.yaml": "val: val.txt\nnames:\n  0: cat\n  1: café\n",
        "val.txt": "images/a.jpg\n",
    }
    packed = pack(one("") | {name: SAVED_AS[way](text) for name, text in texts.items()})
    assert packed.names("box_labels") == {"images/a.jpg": ["café"] * 3}
    assert packed.rows[0]["boxes"] == [BOX] * 3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 100 25 50 50", "pixels"),
        ("0 10 10 90 10 50 80", "pixels"),
        ("0 0.5 0.5 0.5", "4 of"),
        ("2 0.5 0.5 0.5 0.5", "no class 2"),
        ("-1 0.5 0.5 0.5 0.5", "no class number"),
        ("0.5 0.5 0.5 0.5 0", "no class number"),
        ("cat 0.5 0.5 0.5 0.5", "'cat'"),
        ("0,0.5,0.5,0.5,0.5", "spaces"),
        ("0 nan 0.5 0.5 0.5", "'nan'"),
        ("0 0.5 0.5 -0.1 0.5", "negative"),
        ("0 0.5 0.5 0.5 0.5 17", "confidence"),
        ("0 0.1 0.1 0.9 0.1 0.9 0.9 0.1", "too many or too few"),
    ],
)
def test_a_wrong_row_is_named_by_line(pack, row, cause):
    files = one(f"{ROW}\n{row}\n") | images("images/b.jpg") | {"labels/b.txt": ROW}
    said = pack.refused(files)
    assert "a.txt:3: " in said and cause in said
    assert [*pack(files, "--on-error", "skip").column("boxes")] == ["images/b.jpg"]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (NAMES + "nc: 3", ":2: nc is 3"),
        (NAMES + NAMES, ":2: 'names' is given twice"),
        ("names:\n  0: a\n  0: b", ":3: class 0"),
        ("names:\n  0: a\n  2: b", "class 1 has no name"),
        ("names:\n  99999999999: a", "no class number"),
        ("names:\n\t0: a", ":2: broken YAML"),
        (NAMES + "kpt_shape: [17]", ":2: write kpt_shape"),
        (NAMES + "kpt_shape: [1, 3]", "a row of 8"),
        (NAMES + "kpt_shape: [3, 2]\nflip_idx: [1, 2, 0]", ":3: flip_idx"),
        pytest.param("names: " + "[" * 100_000, "256", id="deep"),
    ],
)
def test_a_wrong_yaml_is_refused(pack, config, cause):
    assert cause in pack.refused(one(ROW, config))
