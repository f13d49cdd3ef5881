"""From real photos through `dlpack build` and the loader to batches, judged by Pillow."""

import functools
import json
import os
import subprocess

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.batches import parse_rows

SOURCES = ["imagenet/train", "camera", "formats/exif_orientation"]
LEVELS = ["c", "avx2", "avx512"]


@pytest.fixture(scope="module")
def packed(dlpack, data, tmp_path_factory):
    """Gives a source's pack, and its files in the order of their sample numbers."""

    @functools.cache
    def pack(source):
        path = tmp_path_factory.mktemp("packs") / "photos.dlpk"
        dlpack("build", data / source, "-o", path)
        lines = dlpack("ls", path, "--json").stdout.splitlines()
        return path, [data / source / json.loads(line)["key"] for line in lines]

    return pack


@pytest.fixture(scope="module")
def samples(build, packed):
    """Gives (file, row) for each sample of an epoch that is the same at every CPU level."""

    def load(source, pipeline, batch_size):
        path, files = packed(source)
        command = [build / "tests/loader/dump_batches", path, pipeline, str(batch_size)]
        dumps = (
            subprocess.check_output(command, env={**os.environ, "DLPK_CPU": level}, timeout=600)
            for level in LEVELS
        )
        first = next(dumps)
        assert [dump == first for dump in dumps] == [True, True]
        rows = parse_rows(first)
        assert sorted(row["index"] for row in rows) == list(range(len(files)))
        return [(files[row["index"]], row) for row in rows]

    return load


def upright(file):
    with Image.open(file) as image:
        return ImageOps.exif_transpose(image).convert("RGB")


def assert_resized_alike(got, wanted, file):
    """Both resize in two passes of fixed-point arithmetic, which each round in their own way."""
    difference = np.abs(got - np.asarray(wanted, dtype=float))
    assert difference.max() <= 2.001, file
    assert difference.mean() <= 0.3, file


@pytest.mark.parametrize("source", SOURCES)
def test_whole_images_equal_pillows(samples, source):
    for file, row in samples(source, "", 1):
        assert np.array_equal(row["image"], upright(file)), file
        assert tuple(row["original_size"]) == row["image"].shape[:2]


@pytest.mark.parametrize("source", SOURCES)
def test_training_crops_show_what_their_matrix_says(samples, source):
    for file, row in samples(source, "random_resized_crop(224) | hflip", 64):
        (scale_x, _, shift_x), (_, scale_y, shift_y) = row["matrix"].tolist()
        left, right = sorted(round((x - shift_x) / scale_x) for x in (0, 224))
        top, bottom = (round((y - shift_y) / scale_y) for y in (0, 224))
        wanted = upright(file).crop((left, top, right, bottom))
        wanted = wanted.resize((224, 224), Image.Resampling.BILINEAR)
        assert_resized_alike(row["image"], ImageOps.mirror(wanted) if scale_x < 0 else wanted, file)


@pytest.mark.parametrize("source", SOURCES)
def test_validation_batches_follow_torchvisions_recipe(samples, source):
    mean, std = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
    for file, row in samples(source, "resize(128) | center_crop(112) | normalize", 64):
        image = upright(file)
        size = [int(128 * side / min(image.size)) for side in image.size]
        left, top = (round((side - 112) / 2) for side in size)
        wanted = image.resize(size, Image.Resampling.BILINEAR)
        wanted = wanted.crop((left, top, left + 112, top + 112))
        assert_resized_alike((row["image"] * std + mean) * 255, wanted, file)


def test_labels_are_the_numbers_of_the_sorted_folders(samples, data):
    folders = sorted((data / "imagenet/train").iterdir())
    for file, row in samples("imagenet/train", "center_crop(8)", 100):
        assert folders[row["label"]] == file.parent


def test_the_example_loop_sees_every_image_and_is_the_one_in_the_docs(build, packed, pytestconfig):
    path, files = packed("imagenet/train")
    printed = subprocess.check_output([build / "examples/loop", path], text=True, timeout=600)
    assert printed == f"{len(files)} images\n"
    example = (pytestconfig.rootpath / "examples/loop.c").read_text()
    assert (
        example[example.index("#include") :]
        in (pytestconfig.rootpath / "docs/c-api.md").read_text()
    )
