"""Decoded pixels and orientations equal Pillow's, and Pillow reads what the encoders write."""

import os
import subprocess

import numpy as np
import pytest
from PIL import Image

ORIENTATION = 0x0112


@pytest.fixture
def recode(build, tmp_path):
    """Gives, for each file, the words of the program's line and the file that it wrote."""

    def run(format_name, files, env=None):
        done = subprocess.run(
            [build / "tests/codec/recode", format_name, tmp_path, *files],
            capture_output=True,
            text=True,
            check=True,
            env={**os.environ, **(env or {})},
        )
        lines = done.stdout.splitlines()
        assert len(lines) == len(files) > 0
        return [(line.split(), tmp_path / str(n)) for n, line in enumerate(lines)]

    return run


def pillow_rgb(image):
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image.info.pop("transparency", None)
    return np.asarray(image.convert("RGB"))


def assert_like_pillow(file, words, raw):
    assert words[0] == "ok", f"{file}: {' '.join(words)}"
    width, height, channels, orientation = map(int, words[1:])
    pixels = np.fromfile(raw, np.uint8).reshape(height, width, channels)
    with Image.open(file) as image:
        assert image.size == (width, height), file
        assert channels == 1 or Image.getmodebase(image.mode) != "L", file
        assert (pixels == pillow_rgb(image)).all(), file
        assert orientation == (image.getexif().get(ORIENTATION) or 1), file


def noise(mode):
    rgba = np.random.default_rng(1).integers(0, 256, (37, 45, 4), np.uint8)
    if mode == "I;16":
        return Image.fromarray(rgba.view(np.uint16)[:, :, 0].copy())
    if mode == "CMYK":
        return Image.frombytes(mode, (45, 37), rgba.tobytes())
    return Image.fromarray(rgba).convert(mode)


def exif(orientation):
    tags = Image.Exif()
    tags[0x010F] = "a maker"
    tags[ORIENTATION] = orientation
    return tags


@pytest.mark.parametrize(
    "folder",
    [
        "formats/jpeg",
        "formats/pngsuite",
        "formats/webp",
        "formats/apng",
        "formats/exif_orientation",
        "camera",
    ],
)
def test_real_files_decode_as_in_pillow(data, recode, folder):
    files = sorted(file for file in (data / folder).rglob("*.*") if file.is_file())
    compared = 0
    for file, (words, raw) in zip(files, recode("raw", files), strict=True):
        # test_real_images.c shows that the system's library cannot decode these either.
        if folder == "formats/jpeg" and "not supported" in " ".join(words):
            continue
        assert_like_pillow(file, words, raw)
        compared += 1
    assert compared > len(files) / 2


FRAMES = {"save_all": True, "append_images": [Image.new("RGB", (45, 37), "red")]}


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("JPEG", "RGB", {"keep_rgb": True}),
        ("JPEG", "RGB", {"progressive": True, "exif": exif(6)}),
        ("MPO", "RGB", FRAMES),
        ("PNG", "1", {}),
        ("PNG", "LA", {}),
        ("PNG", "I;16", {}),
        ("PNG", "P", {"transparency": 3}),
        ("PNG", "P", {"bits": 2}),
        ("PNG", "RGBA", {"exif": exif(8)}),
        ("PNG", "RGB", FRAMES),
        ("PNG", "RGB", {**FRAMES, "default_image": True}),
        ("WEBP", "RGBA", {"exif": exif(3)}),
        ("WEBP", "RGBA", {"lossless": True}),
        ("WEBP", "RGB", FRAMES),
    ],
)
def test_files_that_pillow_saves_decode_as_in_pillow(recode, tmp_path, kind, mode, options):
    file = tmp_path / "saved"
    noise(mode).save(file, kind, **options)
    [(words, raw)] = recode("raw", [file])
    assert_like_pillow(file, words, raw)


@pytest.mark.parametrize("format_name", ["jpeg", "png", "webp"])
def test_pillow_reads_what_the_encoders_write(recode, tmp_path, format_name):
    source = tmp_path / "source.png"
    noise("RGB").save(source, exif=exif(7))
    [(_, written)] = recode(format_name, [source])
    file = written.rename(tmp_path / "written")
    with Image.open(file) as image:
        assert image.format.lower() == format_name
        assert image.getexif()[ORIENTATION] == 7
    [(words, raw)] = recode("raw", [file])
    assert_like_pillow(file, words, raw)


def test_jpeg_bytes_do_not_depend_on_the_processor(recode, tmp_path):
    source = tmp_path / "source.png"
    noise("RGB").save(source)
    levels = [{}, {"JSIMD_FORCESSE2": "1"}, {"JSIMD_FORCENONE": "1"}]
    assert len({recode("jpeg", [source], env)[0][1].read_bytes() for env in levels}) == 1
