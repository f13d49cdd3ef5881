"""TIFF, GIF and BMP against Pillow."""

import io
import random
import struct

import numpy as np
import pytest
from PIL import Image, ImageOps
from support.packing import picture, read_tree, rows, write_tree


def saved(kind, mode, bands=None, **options):
    noise = random.Random(mode).randbytes(37 * 23 * 4)
    out = io.BytesIO()
    Image.frombytes(bands or "RGB", (37, 23), noise).convert(mode).save(out, kind, **options)
    return out.getvalue()


def bitmap(bits, compression, body, height=3):
    palette = bytes(range(64))
    header = struct.pack("<IiiHHIIiiII", 40, 6, height, 1, bits, compression, 0, 0, 0, 16, 0)
    return b"BM" + struct.pack("<III", 0, 0, 118) + header + palette + body


FILES = {
    **{f"{mode}.bmp": saved("BMP", mode) for mode in ("1", "L", "P", "RGB")},
    **{f"{mode}.tif": saved("TIFF", mode) for mode in ("1", "L", "P", "RGB")},
    **{f"turned{n}.tiff": picture(kind="TIFF", orientation=n) for n in range(1, 9)},
    "alpha.bmp": saved("BMP", "RGBA", "RGBA"),
    "runs4.bmp": bitmap(4, 2, bytes.fromhex("0612 0000 0004 3456 0278 0000 06ab 0001")),
    "runs8.bmp": bitmap(8, 1, bytes.fromhex("0601 0000 0003 020304 00 0305 0000 0607 0001")),
    "top_down.bmp": bitmap(4, 0, bytes(range(12)), height=-3),
    "alpha.tif": saved("TIFF", "RGBA", "RGBA"),
    "fax.tif": saved("TIFF", "1", compression="group4"),
    "lzw.tif": saved("TIFF", "RGB", compression="tiff_lzw"),
    "jpeg.tif": saved("TIFF", "RGB", compression="jpeg"),
    "plain.gif": saved("GIF", "P", interlace=False),
    "interlaced.gif": saved("GIF", "P", interlace=True, transparency=3),
    "frames.gif": saved("GIF", "P", save_all=True, append_images=[Image.new("P", (37, 23))]),
    "gif.jpg": picture(kind="GIF"),
    "gif_without_extension": picture(kind="GIF"),
}


def pixels(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


def differences(dlpack, source, tmp_path):
    dlpack("build", source, "-o", tmp_path / "raw.dlpk", "--encode", "raw")
    found = {}
    for row in rows(dlpack, tmp_path / "raw.dlpk"):
        out = tmp_path / f"out{row['index']}"
        dlpack("unpack", tmp_path / "raw.dlpk", "-o", out, "--filter", f"index == {row['index']}")
        (got,) = read_tree(out).values()
        want = pixels((source / row["key"]).read_bytes())
        found[row["key"]] = np.abs(pixels(got).astype(int) - want).max()
    return found


def test_pixels_equal_pillows(dlpack, tmp_path):
    source = write_tree(tmp_path / "source", FILES)
    assert differences(dlpack, source, tmp_path) == dict.fromkeys(FILES, 0)


@pytest.mark.parametrize(("kind", "count"), [("bmp", 6), ("gif", 4), ("tiff", 4)])
def test_real_files(dlpack, data, tmp_path, kind, count):
    found = differences(dlpack, data / "formats" / kind, tmp_path)
    assert len(found) == count
    # libtiff rounds 16 bits to 8 where Pillow cuts them.
    assert {key for key, worst in found.items() if worst > ("16b" in key)} == set()


def test_the_original_files_come_back(dlpack, tmp_path):
    pack = tmp_path / "a.dlpk"
    dlpack("build", write_tree(tmp_path / "source", FILES), "-o", pack)
    dlpack("verify", pack, "--deep")
    dlpack("unpack", pack, "-o", tmp_path / "out")
    assert read_tree(tmp_path / "out") == FILES
    assert {row["key"]: (row["height"], row["width"]) for row in rows(dlpack, pack)} == {
        key: pixels(content).shape[:2] for key, content in FILES.items()
    }


def test_cut_and_unsupported_files_are_named(dlpack, tmp_path):
    bad = {f"cut_{key}": FILES[key][: len(FILES[key]) * 9 // 10] for key in FILES if "." in key}
    del bad["cut_frames.gif"], bad["cut_lzw.tif"], bad["cut_jpeg.tif"], bad["cut_fax.tif"]
    bad["cut_lzw.tif"] = FILES["lzw.tif"][:1000]
    bad["float.tif"] = saved("TIFF", "F")
    bad["huge.bmp"] = bitmap(8, 1, b"\0\1", height=2**31 - 1)
    source = write_tree(tmp_path / "source", bad | {"good.gif": FILES["plain.gif"]})
    said = dlpack("build", source, "-o", tmp_path / "a.dlpk", "--on-error=skip", "-q").stderr
    assert [line.split(": ")[0] for line in said.splitlines()] == [
        f"Skipped {source}/{key}" for key in sorted(bad)
    ]


def test_damage_never_crashes(dlpack, tmp_path):
    draw = random.Random(1)
    files = {"good.gif": FILES["plain.gif"]}
    for number in range(600):
        key = draw.choice([key for key in FILES if "." in key])
        content = bytearray(FILES[key])
        for _ in range(3):
            content[draw.randrange(min(len(content), draw.choice([60, 200, 9999])))] ^= 0x55
        files[f"{number}{key}"] = content
    source = write_tree(tmp_path / "source", files)
    options = ["--on-error=skip", "--max-pixels=1000000"]
    dlpack("build", source, "-o", tmp_path / "a.dlpk", *options)
    dlpack("verify", tmp_path / "a.dlpk", "--deep")
    assert 1 < len(rows(dlpack, tmp_path / "a.dlpk")) < len(files)
