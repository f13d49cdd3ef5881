"""Boxes, masks and keypoints in batches, and the ways to collate them."""

import io

import numpy as np
import pytest
from PIL import Image, ImageOps
from pycocotools.coco import COCO

import dlpk

OF_OBJECTS = ["boxes", "box_labels", "iscrowd", "area", "keypoints", "instance_masks"]
ORIENTATION = 0x0112


@pytest.fixture(scope="module")
def coco(tmp_path_factory, data, dlpack):
    path = tmp_path_factory.mktemp("coco") / "coco.dlpk"
    dlpack("build", data / "coco", "-o", path)
    return path


def write(path, fields, samples, **options):
    with dlpk.Writer(path, fields, **options) as writer:
        for sample in samples:
            writer.add(sample)
    return path


def first_batch(path, batch_size, **options):
    return next(iter(dlpk.Loader(path, batch_size, **options)))


# pycocotools calls NumPy in a way that NumPy 2 warns of.
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_untransformed_epoch_of_coco_is_its_annotation_file(coco, data):
    source = COCO(data / "coco/annotations/instances_train2017.json")
    fields = ["image_id", "image_size", *OF_OBJECTS]
    counts = np.zeros(3, int)
    for batch in dlpk.Loader(coco, 8, pipeline="remap(source_ids)", fields=fields, collate="list"):
        for row, image_id in enumerate(batch["image_id"]):
            entries = source.imgToAnns[image_id]
            boxes = np.array([each["bbox"] for each in entries]).reshape(-1, 4)
            boxes[:, 2:] += boxes[:, :2]
            np.testing.assert_allclose(batch["boxes"][row], boxes, atol=0.011)
            assert batch["box_labels"][row].tolist() == [each["category_id"] for each in entries]
            np.testing.assert_allclose(batch["area"][row], [e["area"] for e in entries], rtol=1e-3)
            masks = batch["instance_masks"][row]
            assert masks.shape == (len(entries), *batch["image_size"][row])
            for mask, entry in zip(masks, entries, strict=True):
                assert np.array_equal(mask, source.annToMask(entry))
            labelled = batch["keypoints"][row][..., 2] > 0
            counts += [len(entries), batch["iscrowd"][row].sum(), labelled.sum()]
    assert counts.tolist() == [470, 5, 573]


@pytest.mark.parametrize("layout", ["nchw", "channels_last"])
def test_padded_batches_hold_the_listed_ones_in_their_corners(coco, layout):
    options = {
        "pipeline": "random_resize(40, 70) | hflip | rotate90 | normalize",
        "fields": ["image", "box_count", *OF_OBJECTS],
        "shuffle": True,
        "group_by": "aspect",
        "layout": layout,
    }
    padded = dlpk.Loader(coco, 7, collate="pad", threads=1, **options)
    for whole, listed in zip(padded, dlpk.Loader(coco, 7, collate="list", **options), strict=True):
        assert whole["box_count"].tolist() == [len(boxes) for boxes in listed["boxes"]]
        for name in ["image", *OF_OBJECTS]:
            largest = np.max([each.shape for each in listed[name]], 0)
            wanted = [
                np.pad(
                    each,
                    [(0, missing) for missing in largest - each.shape],
                    constant_values=-1 if name == "box_labels" else 0,
                )
                for each in listed[name]
            ]
            np.testing.assert_array_equal(whole[name], np.stack(wanted), strict=True)


def test_grouping_by_aspect_saves_most_of_the_padding(coco):
    def padding(group_by):
        options = {"pipeline": "resize(100)", "fields": ["image_size"], "shuffle": True}
        loader = dlpk.Loader(coco, 4, group_by=group_by, **options)
        sizes = [batch["image_size"] for batch in loader]
        return sum(len(each) * each.max(0).prod() - each.prod(1).sum() for each in sizes)

    assert padding("aspect") < padding(None) / 2


def test_listed_rows_outlive_their_batch_and_come_for_each_view(coco):
    options = {"pipeline": ["resize(20)", "center_crop(30)"], "collate": "list", "prefetch": 1}
    with dlpk.Loader(coco, 3, **options) as loader:
        batches = iter(loader)
        kept = next(batches)["image"][0][2]
        wanted = kept.copy()
        last = list(batches)[-1]
    np.testing.assert_array_equal(kept, wanted)
    assert [each.shape for each in last["image"][1]] == [(3, 30, 30)] * 2
    assert [len(each) for each in last["boxes"][1]] == last["box_count"][1].tolist()


def test_nulls_are_marked_or_refused(tmp_path, picture):
    fields = {"image": "image", "mask": "mask?", "boxes": "boxes?", "box_labels": "classes?"}
    samples = [
        {"image": picture(0), "mask": np.ones((24, 32), int), "boxes": [[1, 2, 3, 4]]},
        {"image": picture(1), "box_labels": [4, 5]},
        {"image": picture(2)},
    ]
    path = write(tmp_path / "nulls.dlpk", fields, samples)
    batch = first_batch(path, 3)
    assert batch["box_count"].tolist() == [1, 2, 0]
    assert batch["box_labels"].tolist() == [[-1, -1], [4, 5], [-1, -1]]
    assert batch["boxes"].sum((1, 2)).tolist() == [10, 0, 0]
    assert [np.unique(mask).tolist() for mask in batch["mask"]] == [[1], [255], [255]]
    assert batch["has_boxes"].tolist() == batch["has_mask"].tolist() == [True, False, False]
    with pytest.raises(dlpk.ContentError, match="sample 1 .* add 'has_mask'"):
        first_batch(path, 3, fields=["mask"])


def test_plain_integers_play_the_parts_that_their_names_say(tmp_path, picture):
    fields = {"image": "image", "boxes": "boxes"}
    fields |= {"box_labels": "list<int16>", "iscrowd": "list<int64>", "area": "list<int32>"}
    sample = {"boxes": [[0, 0, 4, 4]] * 3, "box_labels": [7, 7, 8], "iscrowd": [256, 0, 0]}
    sample |= {"image": picture(0), "area": [9, 10, 11]}
    path = write(tmp_path / "plain.dlpk", fields, [sample])
    pipeline = "resize(12) | filter_boxes(crowd=false, classes=[7]) | remap(offset=1)"
    batch = first_batch(path, 1, pipeline=pipeline)
    assert (batch["box_labels"].tolist(), batch["area"].tolist()) == ([[8]], [[2.5]])


def test_keypoints_are_mirrored_only_with_flip_pairs(tmp_path, picture):
    fields = {"image": "image", "keypoints": "keypoints[2]"}
    samples = [{"image": picture(0), "keypoints": [[[1, 2, 2], [3, 4, 1]]]}]
    unpaired = write(tmp_path / "unpaired.dlpk", fields, samples)
    with pytest.raises(dlpk.ArgumentError, match="left and right"):
        dlpk.Loader(unpaired, pipeline="hflip")
    paired = write(tmp_path / "paired.dlpk", fields, samples, metadata={"flip_pairs": "0-1"})
    batch = first_batch(paired, 1, pipeline="hflip(p=1)")
    assert batch["keypoints"].tolist() == [[[[29, 4, 1], [31, 2, 2]]]]


def test_a_pair_shares_its_geometry_however_each_is_stored(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (2, 30, 20, 3), np.uint8)
    samples = []
    for orientation in range(1, 9):
        file, exif = io.BytesIO(), Image.Exif()
        exif[ORIENTATION] = orientation
        Image.fromarray(noise[orientation % 2]).save(file, "JPEG", exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(file)))
        samples.append({"left": upright, "right": file.getvalue()})
    samples.append({"left": noise[0], "right": noise[0, 1:]})
    path = write(tmp_path / "stereo.dlpk", {"left": "image", "right": "image"}, samples)
    batches = iter(dlpk.Loader(path, 8, pipeline="random_crop(16) | hflip | color_jitter(0.5)"))
    batch = next(batches)
    np.testing.assert_array_equal(batch["left"], batch["right"])
    with pytest.raises(dlpk.ArgumentError, match="'right' has 20x29 pixels and its 'left' 20x30"):
        next(batches)
    assert first_batch(path, 1, fields=["right"], indices=[8])["right"].shape == (1, 3, 29, 20)


def test_lists_of_torch_tensors_equal_those_of_arrays(coco):
    pytest.importorskip("torch")
    options = {"pipeline": "resize(32) | to_float", "fields": ["image", *OF_OBJECTS]}
    options["collate"] = "list"
    tensors = dlpk.torch.Loader(coco, 10, **options)
    for got, wanted in zip(tensors, dlpk.Loader(coco, 10, **options), strict=True):
        for name, arrays in wanted.items():
            for tensor, array in zip(got[name], arrays, strict=True):
                assert tensor.is_contiguous()
                np.testing.assert_array_equal(tensor.numpy(), array, strict=True)
