"""The seek indexes that the library writes are what spec/seek-index.md says."""

import io
import random

import pytest
from PIL import Image
from support.packing import picture, write_tree

from spec import reader, seek_index


def grainy(mode="RGB", size=(150, 123), **options):
    """Noise fills the scan with stuffed bytes and makes the entries dense."""
    out = io.BytesIO()
    image = Image.frombytes("RGB", size, random.Random(1).randbytes(size[0] * size[1] * 3))
    image.convert(mode).save(out, "JPEG", **options)
    return out.getvalue()


def with_fill_bytes(file):
    for marker in [0xDB, 0xDA, 0xD0, 0xD5, 0xD9]:
        file = file.replace(bytes([0xFF, marker]), bytes([0xFF, 0xFF, 0xFF, marker]), 1)
    return file


FILES = {
    "444": grainy(subsampling=0, quality=100),
    "422": grainy(subsampling=1, optimize=True),
    "420": grainy(subsampling=2, comment="before the tables"),
    "grey": grainy("L"),
    "grey sampled 2x2": grainy("L", subsampling=2),
    "restart every MCU": grainy(restart_marker_blocks=1),
    "restart every third MCU": grainy(restart_marker_blocks=3, subsampling=0),
    "restart every row": grainy(restart_marker_rows=1),
    "fill bytes": with_fill_bytes(grainy(restart_marker_blocks=2)),
    "smooth and wide": picture(size=(3000, 20), quality=5, orientation=6),
}


@pytest.fixture
def packed(dlpack, tmp_path):
    def run(file):
        dlpack("build", write_tree(tmp_path / "source", {"a.jpg": file}), "-o", tmp_path / "a.dlpk")
        _, sample = reader.Pack((tmp_path / "a.dlpk").read_bytes())[0]
        return sample["image"]

    return run


@pytest.mark.parametrize("name", FILES)
def test_every_entry_is_the_decoder_s_state(packed, name):
    assert (b"\xff\xdd\0\4" in FILES[name]) == name.startswith(("restart", "fill"))
    assert seek_index.check(packed(FILES[name]).index, FILES[name]) > 2


def test_a_small_image_has_an_index_without_entries(packed):
    image = packed(grainy(size=(64, 64), subsampling=0))
    assert seek_index.check(image.index, image.data) == 0


def test_a_progressive_file_has_no_index(packed):
    assert packed(grainy(progressive=True)).index == b""
