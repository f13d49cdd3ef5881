"""Labels stay on their pixels when packing turns or shrinks an image."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.annotating import Packer, png
from support.packing import picture

STORED = np.zeros((40, 60), np.uint8)
STORED[4:14, 10:30] = 255


@pytest.fixture
def pack(dlpack, tmp_path):
    return Packer(dlpack, tmp_path)


def tagged(pixels, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return png(pixels, exif=exif)


def upright(file):
    return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))


def delivered(image):
    return upright(tagged(np.array(Image.open(io.BytesIO(image.data))), image.orientation))


def runs_of(mask):
    edges = np.flatnonzero(np.diff(mask.flatten("F"), prepend=False))
    return np.diff([0, *edges, mask.size]).tolist()


def bounds(mask):
    ys, xs = np.nonzero(mask)
    return [int(n) for n in (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)]


def annotate(file, seen):
    """Every kind of label for the true pixels of `seen`, which is how the annotator saw `file`."""
    x1, y1, x2, y2 = bounds(seen)
    height, width = seen.shape
    common = {"image_id": 1, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
    coco = {
        "images": [{"id": 1, "file_name": "a.png", "width": width, "height": height}],
        "categories": [{"id": 1, "name": "block", "keypoints": ["left", "right", "tail"]}],
        "annotations": [
            {
                **common,
                "segmentation": [[x1, y1, x2, y1, x2, y2, x1, y2]],
                "keypoints": [(x1 + x2) / 2, (y1 + y2) / 2, 2, x1, y1, 1, 0, 0, 0],
                "area": int(seen.sum()),
            },
            {**common, "segmentation": {"size": [height, width], "counts": runs_of(seen)}},
        ],
    }
    return {"a.png": file, "coco.json": json.dumps(coco).encode(), "m/a.png": png(seen)}


@pytest.mark.parametrize("shrink", [[], ["--max-side", 30]])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_fit_the_delivered_pixels(pack, orientation, shrink):
    file = tagged(STORED, orientation)
    cases = [("upright", "auto", True), ("upright", "apply", True), ("stored", "ignore", False)]
    if orientation >= 5:  # only then does the size tell how the annotator saw it
        cases += [
            ("stored", "auto", False),
            ("stored", "apply", True),
            ("upright", "ignore", False),
        ]
    for saw, exif, turned in cases:
        seen = (upright(file) if saw == "upright" else STORED) > 0
        packed = pack(annotate(file, seen), "--masks", "m", "--exif", exif, *shrink)
        sample, step = packed.samples["a.png"], 2 if shrink else 1
        block = delivered(sample["image"]) > 127
        assert np.array_equal(block, (upright(file) if turned else STORED)[::step, ::step] > 0)

        x1, y1, x2, y2 = box = bounds(block)
        assert sample["boxes"] == [box, box]
        assert sorted(sample["polygons"][0][0]) == [[x1, y1], [x1, y2], [x2, y1], [x2, y2]]
        assert sample["run_lengths"] == [[], runs_of(block)]
        assert np.array_equal(sample["mask"], block)
        assert sample["area"] == [block.sum()] * 2
        mirrored = orientation in (5, 7) and turned != (saw == "upright")
        assert sample["keypoints"][0][mirrored] == [(x1 + x2) / 2, (y1 + y2) / 2, 2]
        assert sample["keypoints"][0][2] == [0, 0, 0]
        assert ("not turned" in packed.said) == ((saw, exif) == ("stored", "auto"))
        assert ("--exif ignore" in packed.said) == (turned and 2 <= orientation <= 4)


@pytest.mark.parametrize("side", [7, 19, 39])
def test_masks_and_runs_shrink_to_the_nearest_pixel_centre(pack, side):
    seen = np.random.default_rng(side).random((40, 60)) < 0.5
    files = annotate(picture(size=(60, 40), kind="PNG"), seen)
    sample = pack(files, "--masks", "m", "--min-side", side).samples["a.png"]
    rows, columns = (
        (2 * np.arange(size) + 1) * before // (2 * size)
        for size, before in [(side, 40), (sample["image"].width, 60)]
    )
    expected = seen[rows][:, columns]
    assert np.array_equal(sample["mask"], expected)
    assert sample["run_lengths"][1] == runs_of(expected)


def test_a_filter_sees_the_size_that_is_stored(pack):
    files = annotate(tagged(STORED, 6), STORED > 0)
    assert len(pack(files, "--filter", "width == 60").samples) == 1
