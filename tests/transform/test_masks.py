"""Semantic and instance masks, against exact arithmetic and pycocotools."""

import json

import numpy as np
import pytest
from pycocotools import mask as coco
from support.moving import Sample, blank, to_runs

# pycocotools predates NumPy's `copy` argument.
pytestmark = pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")


def coco_mask(segmentation, width, height):
    runs = coco.frPyObjects(segmentation, height, width)
    return coco.decode(coco.merge(runs) if isinstance(runs, list) else runs)


def nearest_exact(mask, width, height):
    rows = (2 * np.arange(height) + 1) * mask.shape[0] // (2 * height)
    columns = (2 * np.arange(width) + 1) * mask.shape[1] // (2 * width)
    return mask[np.ix_(rows, columns)]


def with_mask(mask, **labels):
    return blank(*mask.shape[::-1], mask=mask, **labels)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int32])
def test_masks_take_the_nearest_centre_and_are_never_blended(move, dtype):
    rng = np.random.default_rng(1)
    for _ in range(40):
        # Sizes with common factors put many centres exactly between two pixels.
        width, height, to_width, to_height = rng.choice([1, 7, 12, 18, 24, 36, 50], 4)
        mask = rng.integers(0, np.iinfo(dtype).max, (height, width), dtype)
        sample = with_mask(mask, runs=[to_runs(mask % 2)], orientation=rng.integers(1, 9))
        resize = f"resize(({to_height}, {to_width}), bicubic)"
        for text, want in {
            resize: nearest_exact(mask, to_width, to_height),
            f"{resize} | hflip(1)": nearest_exact(mask, to_width, to_height)[:, ::-1],
            f"vflip(1) | {resize}": nearest_exact(mask[::-1], to_width, to_height),
            f"rotate90(1) | {resize}": nearest_exact(np.rot90(mask), to_width, to_height),
        }.items():
            moved = move(text, sample)
            assert np.array_equal(moved.mask, want), text
            assert np.array_equal(moved.objects.masks[0], want % 2), text


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_all_padding_is_255(move, mode):
    mask = np.arange(120, dtype=np.uint8).reshape(10, 12)
    moved = move(f"center_crop((4, 6)) | pad((1, 2, 3, 0), 7, {mode})", with_mask(mask))
    assert np.array_equal(moved.mask, np.pad(mask[3:7, 3:9], [(2, 0), (1, 3)], constant_values=255))


def test_a_warped_mask_shows_what_a_nearest_warp_of_the_image_does(move):
    mask = np.random.default_rng(2).integers(0, 255, (40, 50), np.uint8)
    sample = Sample(np.dstack([mask] * 3), mask=mask, runs=[to_runs(mask % 2)])
    for key in range(20):
        moved = move("affine(180, (0.2, 0.2), (0.5, 2), 20, fill=255)", sample, key=key)
        assert np.mean(moved.mask != moved.image[..., 0]) < 0.002
        assert np.array_equal(moved.objects.masks[0], (moved.mask % 2 == 1) & (moved.mask != 255))


def test_remap_applies_to_masks_and_spares_255(move):
    sample = with_mask(np.uint8([[0, 1, 1, 255, 3]]))
    for text, want in {
        "remap(offset=1)": [1, 2, 2, 255, 4],
        "remap({255: 1}, default=0)": [0, 0, 0, 1, 0],
        "remap(source_ids)": [17, 18, 18, 255, 6],
        "remap({dog: 0, bus: 300}, default=255)": [255, 0, 0, 255, 300],
    }.items():
        assert move(f"pad((1, 0)) | {text}", sample).mask.tolist() == [[255, *want, 255]]
    with pytest.raises(ValueError, match=r"class 3 \('bus'\) is not in remap's map"):
        move("remap({cat: 1, dog: 0})", sample)


def test_masks_of_another_size_are_refused(move):
    with pytest.raises(ValueError, match="mask has 4x5 pixels, but its upright image 5x4"):
        move("", blank(5, 4, mask=np.zeros((5, 4), np.uint8)))
    with pytest.raises(ValueError, match="object 1 cover 8589934590 pixels"):
        move("", blank(5, 4, runs=[[20], [2**32 - 1, 2**32 - 1]]))


@pytest.mark.parametrize("decimals", [0, 1, 2])
def test_untransformed_polygons_equal_pycocotools(move, decimals):
    rng = np.random.default_rng(decimals)
    for _ in range(30):
        width, height = rng.integers(1, 90, 2)
        reach = rng.choice([0, 3, 300, 5000])
        low, high = -reach, np.array([width, height]) + reach

        def outline(low=low, high=high):
            return rng.uniform(low, high, (rng.integers(3, 12), 2)).round(decimals).ravel().tolist()

        polygons = [[outline() for _ in range(rng.integers(1, 4))] for _ in range(20)]
        masks = move("", blank(width, height, polygons=polygons)).objects.masks
        for polygon, mask in zip(polygons, masks, strict=True):
            assert np.array_equal(mask, coco_mask(polygon, width, height)), polygon


def test_real_annotations_equal_pycocotools(move, data):
    (path,) = (data / "coco").rglob("instances*.json")
    labels = json.loads(path.read_text())
    compared = 0
    for image in labels["images"]:
        size = image["width"], image["height"]
        shapes = [a["segmentation"] for a in labels["annotations"] if a["image_id"] == image["id"]]
        polygons = [shape if isinstance(shape, list) else [] for shape in shapes]
        runs = [[] if isinstance(shape, list) else shape["counts"] for shape in shapes]
        masks = move("", blank(*size, polygons=polygons, runs=runs)).objects.masks
        for shape, mask in zip(shapes, masks, strict=True):
            assert np.array_equal(mask, coco_mask(shape, *size))
            compared += 1
    assert compared == 470


def test_polygons_are_drawn_after_they_are_moved_and_stay_cut(move):
    points = np.random.default_rng(3).integers(0, 160, (9, 2)) / 4
    sample = blank(40, 40, polygons=[[points]])
    mask = move("center_crop(20) | resize(80) | pad(8) | hflip(1)", sample).objects.masks[0]
    want = coco_mask([(((points - 10) * 4 + 8) * [-1, 1] + [96, 0]).ravel().tolist()], 96, 96)
    assert want[:8].any()
    assert np.array_equal(mask, np.pad(want[8:-8, 8:-8], 8))


def test_far_and_flat_polygons_draw_what_lies_in_the_picture(move):
    far = 3e38
    polygons = [
        [[-far, -far, far, -far, far, far, -far, far]],
        [[0, 0, far, far / 2, far, 0]],
        [[4, -far, 4, far, far, 0]],
        [[], [3, 3], [1, 1, 9, 9], [2, 2, 2, 2, 2, 2]],
    ]
    everything, wedge, half, nothing = move("", blank(16, 12, polygons=polygons)).objects.masks
    assert everything.all()
    assert np.array_equal(wedge, coco_mask([[0, 0, 2000, 1000, 2000, 0]], 16, 12))
    assert half.any()
    assert not nothing.any()
    for text in ["affine(shear=(90, 90))", "affine(45, scale=(1000, 1000)) | " * 20 + "hflip"]:
        sample = with_mask(np.ones((12, 16), np.uint8), polygons=polygons, runs=[[7, 99, 86]] * 4)
        moved = move(text, sample)
        assert set(np.unique(moved.mask)) <= {1, 255}
        assert moved.objects.masks.max() <= 1
