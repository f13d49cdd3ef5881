"""Odd PNGs and settings, on which libpng and libjpeg-turbo would by default judge wrongly."""

import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image
from support.packing import picture, unpacked, write_tree

WIDTH, HEIGHT = 600, 4
ROW = np.random.default_rng(0).integers(0, 200, WIDTH, np.uint8).tobytes()
STREAM = zlib.compress((b"\0" + ROW) * HEIGHT)


def png(*pieces):
    """A grey picture with these pieces of a zlib stream."""
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 0, 0, 0, 0)
    chunks = [b"IHDR" + header, *(b"IDAT" + piece for piece in pieces), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


@pytest.fixture(params=["image", "mask"])
def pack(request, dlpack, tmp_path):
    def run(content, status):
        files = {"image": png(STREAM), "mask": png(STREAM), request.param: content}
        for role, file in files.items():
            write_tree(tmp_path / role, {"a.png": file})
        options = ["--masks", tmp_path / "mask", "--encode=raw", "-o", tmp_path / "a.dlpk"]
        return dlpack("build", tmp_path / "image", *options, status=status).stderr

    return run


def test_a_window_that_is_stated_too_small_does_not_matter(dlpack, pack, tmp_path):
    pack(png(b"\x08\x1d" + STREAM[2:]), status=0)
    files = unpacked(dlpack, tmp_path / "a.dlpk")
    pictures = [Image.open(io.BytesIO(files[name])) for name in files if name.endswith(".png")]
    assert {each.tobytes() for each in pictures} == {ROW * HEIGHT}


def test_a_wrong_checksum_of_the_pixels_is_noticed_in_a_chunk_of_its_own(pack):
    assert "incorrect data check" in pack(png(STREAM[:-4], bytes(4)), status=1)


@pytest.mark.parametrize("encode", ["keep", "jpeg"])
def test_a_memory_cap_meant_for_other_jpeg_programs_is_ignored(dlpack, tmp_path, encode):
    out = io.BytesIO()
    Image.open(io.BytesIO(picture(size=(256, 256)))).convert("CMYK").save(
        out, "JPEG", progressive=True
    )
    source = write_tree(tmp_path / "source", {"a.jpg": out.getvalue()})
    dlpack("build", source, "-o", tmp_path / "a.dlpk", "--encode", encode, env={"JPEGMEM": "1"})
