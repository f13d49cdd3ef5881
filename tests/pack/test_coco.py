"""`dlpack build` on COCO files, with pycocotools as the oracle."""

import json

import numpy as np
import pytest
from pycocotools import mask as rle
from pycocotools.coco import COCO
from support.annotating import Packer, coco_files, small_coco
from support.packing import picture, read_tree, tar_bytes, write_tree, zip_bytes

BOXES = [[[1, 2, 4.5, 6]], [[0, 0, 24, 16]]]


@pytest.fixture
def pack(dlpack, tmp_path):
    return Packer(dlpack, tmp_path)


def changed(part="annotations", **members):
    """The small dataset's files, with members of one list's first element replaced."""
    coco = small_coco()
    coco[part][0].update(members)
    coco[part][0] = {name: value for name, value in coco[part][0].items() if value is not ...}
    return coco_files(coco)


def floats(numbers, *shape):
    return np.float32(numbers).reshape(-1, *shape).tolist()


def test_the_sample_of_train2017_equals_pycocotools(pack, data):
    packed = pack(data / "coco")
    instances = COCO(data / "coco/annotations/instances_train2017.json")
    people = COCO(data / "coco/annotations/person_keypoints_train2017.json")
    # pycocotools cannot index this one, as it has captions and categories both.
    captions = json.loads((data / "coco/annotations/captions_train2017.json").read_text())
    assert packed.classes == [(instances.cats[n]["name"], n) for n in sorted(instances.cats)]
    assert list(packed.samples) == [f"train2017/{i['file_name']}" for i in instances.imgs.values()]
    for sample in packed.samples.values():
        objects = instances.imgToAnns[sample["image_id"]]
        corners = [[x, y, x + w, y + h] for x, y, w, h in (o["bbox"] for o in objects)]
        assert sample["boxes"] == floats(corners, 4)
        assert [packed.classes[n][1] for n in sample["box_labels"]] == [
            o["category_id"] for o in objects
        ]
        assert sample["area"] == floats([o["area"] for o in objects])
        assert sample["captions"] == [
            c["caption"] for c in captions["annotations"] if c["image_id"] == sample["image_id"]
        ]
        for row, o in enumerate(objects):
            mask, crowd = o["segmentation"], o["iscrowd"]
            assert sample["iscrowd"][row] == crowd
            assert sample["run_lengths"][row] == (mask["counts"] if crowd else [])
            assert sample["polygons"][row] == ([] if crowd else [floats(p, 2) for p in mask])
            keypoints = people.anns.get(o["id"], {}).get("keypoints", [0] * 51)
            assert sample["keypoints"][row] == floats(keypoints, 3)

    def joined(field):
        return sum(packed.column(field), [])

    assert (len(packed.samples), packed.column("boxes").count([])) == (50, 1)
    assert (len(joined("boxes")), sum(joined("iscrowd"))) == (470, 5)
    assert len(set(joined("box_labels"))) == 49
    assert sum(len(outlines) > 1 for outlines in joined("polygons")) == 38
    assert joined("box_labels").count(0) == 99
    assert (np.array(joined("keypoints"))[..., 2] > 0).sum() == 573
    assert len(joined("captions")) == 250
    assert packed.metadata["flip_pairs"] == "1-2,3-4,5-6,7-8,9-10,11-12,13-14,15-16"
    assert packed.metadata["skeleton"].startswith("15-13,13-11,")
    assert packed.metadata["keypoint_names"].split("\n") == people.cats[1]["keypoints"]
    assert "470, of which 0 outside the image and 0 empty" in packed.said


def test_a_file_alone_gives_only_its_own_fields(pack, data):
    folder = data / "coco/annotations"
    people = pack(folder / "person_keypoints_train2017.json", "--missing", "skip")
    assert (len(people.samples), people.classes) == (26, [("person", 1)])
    captions = pack(data / "coco/train2017", "--labels", folder / "captions_train2017.json")
    assert (captions.fields, captions.classes) == (["image", "captions", "image_id"], [])


@pytest.mark.parametrize("name", ["set.zip", "set.tar", "set.tar.gz"])
@pytest.mark.parametrize("options", [[], ["--labels", "annotations/instances.json"]])
def test_an_archive_gives_the_same_pack_as_its_folder(pack, tmp_path, name, options):
    files = coco_files(small_coco())
    wrapped = {f"set/{path}": content for path, content in files.items()}
    archive = tmp_path / name
    compression = "gz" if name.endswith("gz") else ""
    archive.write_bytes(zip_bytes(wrapped) if "zip" in name else tar_bytes(wrapped, compression))
    assert pack(archive, *options).path.read_bytes() == pack(files).path.read_bytes()


def test_category_ids_with_gaps_are_renumbered_and_kept(pack):
    packed = pack(coco_files(small_coco()))
    assert packed.fields == ["image", "boxes", "box_labels", "image_id"]
    assert packed.classes == [("cat", 3), ("dog", 7)]
    assert (packed.column("box_labels"), packed.column("boxes")) == ([[1], [0]], BOXES)


def test_a_class_list_renumbers_by_name(pack):
    files = coco_files(small_coco())
    packed = pack({**files, "order": b"dog\ncat\n"}, "--classes", "order")
    assert (packed.classes, packed.column("box_labels")) == ([("dog", 7), ("cat", 3)], [[0], [1]])
    said = pack.refusal({**files, "order": b"dogs\ncat\n"}, "--classes", "order")
    assert "a.jpg: the class 'dog' is not in the --classes list" in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_files_are_read_as_people_save_them(pack, encoding):
    coco = small_coco()
    coco["categories"][0]["name"] = "café"
    coco["annotations"][0].update(image_id="1", category_id=7.0, bbox=["1", 2, 3.5, 4e0])
    coco["images"][1].update(file_name="C:\\data\\images\\b.jpg", width=24.0, height=None)
    coco["info"] = {"mean": float("nan"), "note": 'a "}" and a \\'}
    text = json.dumps(coco, sort_keys=True, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    packed = pack(coco_files(text.encode(encoding)))
    assert (packed.classes, packed.column("boxes")) == ([("cat", 3), ("café", 7)], BOXES)


@pytest.mark.parametrize(("listed", "saved"), [("\u00e9", "e\u0301"), ("e\u0301", "\u00e9")])
def test_accents_match_however_they_are_spelled(pack, listed, saved):
    files = changed("images", file_name=f"{listed}.jpg")
    files[f"{saved}.jpg"] = files.pop("images/a.jpg")
    assert pack(files).samples[f"{saved}.jpg"]["boxes"] == BOXES[0]


def test_normalised_boxes_are_pointed_out(pack):
    coco = small_coco()
    for annotation in coco["annotations"]:
        annotation["bbox"] = [0.5, 0.5, 0.2, 0.3]
    assert "not fractions" in pack(coco_files(coco)).said
    assert "not fractions" not in pack(coco_files(small_coco())).said


def test_ids_may_be_text(pack):
    text = json.dumps(small_coco()).replace('id": 1,', 'id": "x",').replace('id": 7', 'id": "d"')
    packed = pack(coco_files(text.encode()))
    assert (packed.column("image_id"), packed.column("box_labels")) == (["x", "2"], [[0], [1]])
    assert packed.classes == [("dog", 0), ("cat", 1)]


def test_compressed_runs_and_what_follows_from_them_equal_pycocotools(pack):
    rng = np.random.default_rng(0)
    masks = [rng.random((16, 24)) < share for share in (0, 0.005, 0.02, 0.5, 0.99, 1)]
    encoded = [rle.encode(np.asfortranarray(mask, np.uint8)) for mask in masks]
    coco = small_coco()
    coco["annotations"][1]["area"] = 5
    coco["annotations"][:1] = [
        {"image_id": 1, "category_id": 7, "segmentation": {**e, "counts": e["counts"].decode()}}
        for e in encoded
    ]
    sample = pack(coco_files(coco)).samples["images/a.jpg"]
    for row, (mask, expected) in enumerate(zip(masks, encoded, strict=True)):
        runs = sample["run_lengths"][row]
        assert (np.repeat(np.arange(len(runs)) % 2, runs) == mask.flatten("F")).all()
        x, y, width, height = rle.toBbox(expected)
        assert sample["boxes"][row] == [x, y, x + width, y + height]
        assert sample["area"][row] == rle.area(expected)


def test_a_missing_box_and_area_follow_from_the_polygons(pack):
    coco = small_coco()
    coco["annotations"][0].update(bbox=[], segmentation=[[2, 1, 6, 1, 6, 9], []])
    coco["annotations"][1].update(area=5, segmentation=[])
    packed = pack(coco_files(coco))
    assert packed.column("boxes")[0] == [[2, 1, 6, 9]]
    assert packed.column("area") == [[16], [5]]
    assert packed.column("polygons") == [[[[[2, 1], [6, 1], [6, 9]]]], [[]]]


def with_keypoints(names):
    coco = small_coco()
    coco["categories"][0]["keypoints"] = names
    coco["annotations"][0]["keypoints"] = [1, 2, 2] * len(names)
    return coco


@pytest.mark.parametrize(
    ("names", "options", "pairs"),
    [
        (["LEar", "tail", "REar", "eye_r", "eye_l", "leg"], [], "0-2,3-4"),
        (["Front Left", "rightpaw", "front right", "leftpaw"], [], "0-2,1-3"),
        (["a", "b"], [], None),
        (["a", "b"], ["--flip-pairs", "1-0"], "1-0"),
        (["left", "right"], ["--flip-pairs", "none"], ""),
    ],
)
def test_flip_pairs_come_from_the_names_or_the_option(pack, names, options, pairs):
    packed = pack(coco_files(with_keypoints(names)), *options)
    assert packed.metadata.get("flip_pairs") == pairs
    assert ("--flip-pairs" in packed.said) == (pairs is None)


def test_files_are_joined_by_annotation_id_only_where_they_agree(pack):
    files, people = coco_files(small_coco()), with_keypoints(["nose"])
    packed = pack({**files, "annotations/keypoints.json": json.dumps(people).encode()})
    assert packed.column("keypoints") == [[[[1, 2, 2]]], [[[0, 0, 0]]]]
    people["annotations"][0]["bbox"][0] = 9
    said = pack.refusal({**files, "annotations/keypoints.json": json.dumps(people).encode()})
    assert "annotation 10: an earlier file gives this id another box" in said


def test_equal_annotation_ids_in_one_file_stay_apart(pack):
    packed = pack(changed(id=11, image_id=2))
    assert packed.column("boxes") == [[], BOXES[0] + BOXES[1]]


@pytest.mark.parametrize(
    "label_path", ["annotations/instances_{}2017.json", "{}2017/_annotations.coco.json"]
)
def test_splits_must_be_chosen(pack, label_path):
    files = {}
    for seed, split in enumerate(["train", "valid"]):
        files[label_path.format(split)] = json.dumps(small_coco()).encode()
        files |= {f"{split}2017/{name}.jpg": picture(seed) for name in "ab"}
    assert "--split train or --split val" in pack.refusal(files)
    for options in [("--split", "val"), ("--labels", label_path.format("valid"))]:
        packed = pack(files, *options, "--missing", "empty")
        assert list(packed.samples) == ["valid2017/a.jpg", "valid2017/b.jpg"]
    assert "no COCO file is of the split 'test'" in pack.refusal(files, "--split", "test")
    del files["valid2017/b.jpg"]
    assert "'b.jpg' is not in the source" in pack.refusal(files, "--split", "val")


def test_a_category_that_repeats_its_parents_name_keeps_it(pack):
    coco = small_coco()
    coco["categories"].append({"id": 0, "name": "cat"})
    assert pack(coco_files(coco)).classes == [("cat (0)", 0), ("cat", 3), ("dog", 7)]


def test_odd_boxes_are_counted_and_stored_as_written(pack):
    coco = small_coco()
    coco["annotations"][0]["bbox"] = [-1, 2, 30, 4]
    coco["annotations"][1]["bbox"] = [5, 5, 0, -1]
    packed = pack(coco_files(coco))
    assert packed.column("boxes") == [[[-1, 2, 29, 6]], [[5, 5, 5, 4]]]
    assert "2, of which 1 outside the image and 1 empty" in packed.said


def test_images_without_labels(pack):
    files = {**coco_files(small_coco()), "images/c.jpg": picture(2)}
    packed = pack(files)
    assert len(packed.samples) == 2 and "no labels  1 image, left out" in packed.said
    packed = pack(files, "--missing", "empty")
    assert (packed.column("boxes"), packed.column("image_id")) == ([*BOXES, []], [1, 2, None])
    assert "c.jpg has no labels" in pack.refusal(files, "--missing", "stop")


def test_labels_without_an_image(pack):
    absent, unlisted = changed("images", file_name="gone.jpg"), changed(image_id=99)
    assert "'gone.jpg' is not in the source" in pack.refusal(absent)
    assert "no image has the id 99" in pack.refusal(unlisted, "--missing", "stop")
    for packed in pack(absent, "--missing", "skip"), pack(unlisted):
        assert sum(packed.column("boxes"), []) == BOXES[1]
        assert "1 labelled image not found" in packed.said


def test_a_name_is_never_taken_from_another_folder(pack):
    coco = small_coco()
    coco["images"][0]["file_name"] = "day/a.jpg"
    files = {**coco_files(coco), "day/z.jpg": picture(2)}
    assert "'day/a.jpg' is not in the source" in pack.refusal(files)
    said = pack.refusal({**coco_files(small_coco()), "copies/a.jpg": picture(2)})
    assert "'a.jpg' could be" in said


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"bbox": [1, 2, 3]}, '"bbox" must be the 4 numbers'),
        ({"bbox": [1, 2, 3, float("nan")]}, '"bbox" must be the 4 numbers'),
        ({"bbox": [1, 2, 3, 1e300]}, '"bbox" must be the 4 numbers'),
        ({"bbox": ...}, 'it has no "bbox"'),
        ({"category_id": 8}, "no category has the id 8"),
        ({"category_id": 7.5}, '"category_id" must be a whole number'),
        ({"iscrowd": 2}, '"iscrowd" must be 0 or 1'),
        ({"keypoints": [1, 2]}, '"keypoints" must be a list with x, y and visibility'),
        ({"segmentation": [[1, 2, 3]]}, "each polygon"),
        ({"segmentation": [[1, None]]}, '"segmentation" has null where'),
        ({"segmentation": [[1, 2], [3, 4], [5, 6]]}, '"segmentation" is a list of points'),
        ({"segmentation": {"size": [16, 24], "counts": [5]}}, "its runs cover 5 pixels"),
        ({"segmentation": {"size": [24, 16], "counts": [384]}}, "its runs are for 16x24"),
        ({"segmentation": {"size": [16, 24], "counts": "o"}}, '"segmentation" must be polygons'),
    ],
)
def test_a_bad_annotation_is_named_and_costs_only_its_image(pack, members, cause):
    message = f"instances.json:1: annotation 10: {cause}"
    assert message in pack.refusal(changed(**members))
    packed = pack(changed(**members), "--on-error", "skip")
    assert list(packed.samples) == ["images/b.jpg"] and message in packed.said


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"id": 2}, "'a.jpg' and 'b.jpg' both have the id 2"),
        ({"file_name": "b.jpg"}, "image 1 is the same file"),
        ({"width": 48}, "a.jpg: the image is 24x16, but its labels were made for 48x16"),
    ],
)
def test_a_bad_image_record_is_refused(pack, members, message):
    assert message in pack.refusal(changed("images", **members))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"images": [\n\n{"id": 1, "file',
            "json:3: this is no valid JSON (the file is cut short)",
        ),
        ('{"images": [\n{"id": 1,\n"file_name" 5}]}', "json:3: this is no valid JSON"),
        ('{"images": []}\n{}', "json:2: this is no valid JSON (more follows its end)"),
        ('{"info": ' + "[" * 100_000, "nests more than 256 deep"),
        ('[{"image_id": 1, "bbox": [1, 2, 3, 4]}]', "a model's results cannot be packed"),
    ],
    ids=["cut", "colon", "two values", "deep", "results"],
)
def test_a_broken_file_is_named_by_its_line(pack, text, message):
    options = "--from", "coco", "--labels", "annotations/instances.json", "--on-error", "skip"
    assert message in pack.refusal(coco_files(text.encode()), *options)


def test_values_may_straddle_the_blocks_that_are_read(pack):
    coco = small_coco()
    outline = np.arange(120_000) % 16
    coco["annotations"][0]["segmentation"] = [outline.tolist()]
    assert pack(coco_files(coco)).column("polygons")[0] == [[floats(outline, 2)]]


def test_unknown_labels_never_become_class_folders(pack):
    files = coco_files(b'{"shapes": []}')
    assert "--from" in pack.refusal(files)
    assert pack(files, "--from", "folder").fields == ["image", "label"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--column", "file=x"], "--column does not apply to COCO"),
        (["--from", "folder", "--split", "val"], "--split does not apply"),
        (["--from", "folder", "--missing", "skip"], "--missing does not apply"),
        (["--from", "folder", "--labels", "annotations"], "--labels does not apply"),
        (["--flip-pairs", "0-1"], "the source has no keypoints"),
    ],
)
def test_an_option_that_does_not_apply_is_refused(pack, options, message):
    assert message in pack.refusal(coco_files(small_coco()), *options)


def test_the_labels_are_never_overwritten(dlpack, tmp_path):
    files = coco_files(small_coco())
    source = write_tree(tmp_path / "source", files)
    labels = source / "annotations/instances.json"
    dlpack("build", source / "images", "--labels", labels, "-o", labels, "--force", status=1)
    assert read_tree(source) == files
