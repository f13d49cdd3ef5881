"""The library gives the golden packs' values, and goes on from saved states. See their README."""

import hashlib
import io
import json
from pathlib import Path

import numpy as np
import pytest
from golden import values
from PIL import Image, ImageOps

import dlpk

GOLDEN = Path(values.__file__).parent
STATES = json.loads((GOLDEN / "states/v1-python.json").read_text())


def plain(value):
    if isinstance(value, np.ndarray | np.generic):
        return (value.astype(float) if value.dtype.name == "bfloat16" else value).tolist()
    return [plain(member) for member in value] if isinstance(value, list) else value


@pytest.fixture(params=["mmap", "pread"])
def open_golden(request):
    return lambda name: dlpk.open(GOLDEN / name, io=request.param)


def test_every_type_has_its_values(open_golden):
    dataset = open_golden("v1-types.dlpk")
    assert (list(dataset.classes), list(dataset.class_ids)) == (values.CLASSES, values.CLASS_IDS)
    assert list(dataset.fields) == list(values.TYPES)
    samples = list(dataset)
    assert [sample["key"] for sample in samples] == values.KEYS
    for name, (_, wanted) in values.TYPES.items():
        assert [plain(sample[name]) for sample in samples] == wanted, name
    for name in values.ELEMENTS:
        assert samples[0][f"{name}s"].dtype.name == name


def test_polygons_and_run_lengths_are_drawn_and_keypoints_swap_sides():
    fields = ["image", "instance_masks", "keypoints"]
    options = {"pipeline": "hflip(p=1)", "fields": fields, "collate": "list"}
    [batch] = dlpk.Loader(GOLDEN / "v1-types.dlpk", 3, **options)
    for masks, wanted in zip(batch["instance_masks"], values.INSTANCE_MASKS, strict=True):
        assert [["".join(map(str, row[::-1])) for row in mask] for mask in masks] == wanted
    assert batch["keypoints"][0][0].tolist() == [[2.5, 1, 1], [5, 2, 2]]


def test_every_codec_gives_its_pixels(open_golden):
    assert {
        sample["key"]: hashlib.sha256(sample["image"].tobytes()).hexdigest()[:16]
        for sample in open_golden("v1-codecs.dlpk")
    } == values.CODECS


@pytest.mark.parametrize("channels", [1, 3])
def test_crops_of_grey_colour_and_ink_equal_pillows_in_one_batch(channels):
    dataset = dlpk.open(GOLDEN / "v1-codecs.dlpk")
    options = {"pipeline": "center_crop(13)", "channels": channels, "layout": "nhwc"}
    [batch] = dlpk.Loader(dataset, len(dataset), **options)
    for number, (key, crop) in enumerate(zip(values.CODECS, batch["image"], strict=True)):
        file = Image.open(io.BytesIO(dataset.image_bytes(number)))
        whole = ImageOps.exif_transpose(file).convert("RGB")
        left, top = (whole.width - 13) // 2, (whole.height - 13) // 2
        wanted = whole.crop((left, top, left + 13, top + 13)).convert(
            "RGB" if channels > 1 else "L"
        )
        np.testing.assert_array_equal(crop.squeeze(), wanted, key)


def test_shuffled_chunks_and_columns_of_several_pages(open_golden):
    dataset = open_golden("v1-chunks.dlpk")
    assert list(dataset) == [{"key": str(n), "label": n // 104} for n in range(520)]
    assert dataset.select('label == "e"').tolist() == list(range(416, 520))


@pytest.mark.parametrize("name", STATES)
def test_a_state_dict_resumes_the_same_samples_and_crops(name):
    saved = STATES[name]
    loader = dlpk.Loader(GOLDEN / "states" / saved["dataset"], 7, **saved["options"])
    if saved["set_indices"]:
        loader.set_indices(saved["set_indices"])
    loader.load_state_dict(saved["state"])
    for wanted in saved["passes"]:
        batches = list(loader)
        for field, rows in wanted.items():
            got = [row for batch in batches for row in batch[field]]
            # The matrices were written down with four decimals.
            np.testing.assert_allclose(np.ravel(got), np.ravel(rows), rtol=0, atol=1e-4)
