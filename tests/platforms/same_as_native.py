"""Another platform packs the same bytes and delivers the same batches as this one.

DLPK_BUILD holds its programs, and DLPK_NATIVE_BUILD this machine's. `make test-arm64` sets both.
"""

import hashlib
import os
import subprocess

import pytest
from PIL import Image

ENCODINGS = [
    "",
    "--order source --max-side 100 --encode raw",
    "--encode baseline",
    "--encode jpeg --min-side 99",
    "--encode webp --max-side 120",
    "--encode webp-lossless --max-side 120",
]
SOURCES = [
    "formats --on-error skip",
    "camera",
    "coco --split train",
    "masks",
    "tables/cifar_with_images --from table --missing skip",
    "voc2012 --max-side 200",
    "webdataset/sample.tgz",
    "yolo-polygons --split val",
]
PIPELINES = [
    "random_resized_crop(96) | hflip | normalize",
    "resize(80, interpolation=bicubic) | center_crop(64) | to_float",
    "letterbox(64) | color_jitter(0.4, 0.4, 0.4, 0.1) | blur | sharpness(2) | erase",
    "letterbox(64) | affine(30, (0.1, 0.1), (0.8, 1.2), 10, bilinear) | rand_augment | equalize",
    "random_resized_crop(48) | normalize | one_of(mixup, cutmix)",
]
LABEL_PIPELINES = [
    "scale_jitter((96, 96)) | random_crop(64, pad_if_needed=true) | hflip | affine(20, shear=5)",
    "mosaic(64) | filter_boxes | box_format(cxcywh, normalized=true)",
]


@pytest.fixture(scope="module")
def native(pytestconfig):
    return pytestconfig.rootpath / os.environ["DLPK_NATIVE_BUILD"]


def output_of(*command):
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def pack(build, output, source, *options):
    output_of(build / "dlpack", "build", source, "--force", "-o", output, *options)
    return hashlib.sha256(output.read_bytes()).hexdigest()


def epoch(build, dataset, pipeline):
    batches = output_of(build / "tests/loader/dump_batches", dataset, pipeline, "8")
    assert batches.count(b"image ") >= 2
    return hashlib.sha256(batches).hexdigest()


@pytest.fixture(scope="module")
def pictures(native, tmp_path_factory):
    """JPEGs, and a class of other formats whose names sort differently if `char` has a sign."""
    folder = tmp_path_factory.mktemp("same") / "pictures"
    output_of(native / "examples/make_pictures", folder, "2")
    picture = Image.open(min(folder.glob("*/*.jpg")))
    (folder / "été").mkdir()
    for name in ["a.png", "ä.webp", "z.bmp", "猫.gif", "Ω.tiff", "é.jpg"]:
        picture.save(folder / "été" / name, progressive=True)
    return folder


@pytest.mark.parametrize("options", ENCODINGS)
def test_pictures_pack_to_the_same_bytes(build, native, pictures, tmp_path, options):
    job = [tmp_path / "a.dlpk", pictures, *options.split()]
    assert pack(build, *job) == pack(native, *job)


@pytest.mark.parametrize("source", SOURCES)
def test_real_sources_pack_to_the_same_bytes(build, native, data, tmp_path, source):
    path, *options = source.split()
    job = [tmp_path / "a.dlpk", data / path, *options]
    assert pack(build, *job) == pack(native, *job)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_batches_have_the_same_bits(build, native, pictures, tmp_path, pipeline):
    pack(native, tmp_path / "a.dlpk", pictures)
    job = [tmp_path / "a.dlpk", pipeline]
    assert epoch(build, *job) == epoch(native, *job)


@pytest.mark.parametrize("pipeline", LABEL_PIPELINES)
def test_labels_have_the_same_bits(build, native, data, tmp_path, pipeline):
    pack(native, tmp_path / "a.dlpk", data / "coco", "--split", "train")
    job = [tmp_path / "a.dlpk", pipeline]
    assert epoch(build, *job) == epoch(native, *job)
