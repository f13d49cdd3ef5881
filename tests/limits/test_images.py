"""Image files that state more pixels, or hold more work, than they may."""

import json
import zlib

import pytest
from support import bombs
from support.packing import picture, rows, tar_bytes, zip_bytes

SIDE = 1 << 15
TOO_MANY = "pixels are more than the limit of 1073741824"
HUGE = bombs.png(SIDE + 1, SIDE)
COCO = {
    "images": [{"id": 1, "file_name": "a.png"}],
    "categories": [{"id": 1, "name": "cat"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [0, 0, 1, 1]}],
}
VOC = b"<annotation><object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin>"
VOC += b"<xmax>2</xmax><ymax>2</ymax></bndbox></object></annotation>"
WAYS_IN = {
    "zip": [{"a.zip": zip_bytes({"a.png": HUGE})}],
    "webdataset": [{"a.tar": tar_bytes({"a.png": HUGE, "a.cls": b"1"})}],
    "coco": [{"a.png": HUGE, "a.json": json.dumps(COCO).encode()}, "--from=coco"],
    "voc": [{"a.png": HUGE, "a.xml": VOC}, "--from=voc"],
    "yolo": [{"images/a.png": HUGE, "labels/a.txt": b"0 .5 .5 1 1"}, "--from=yolo"],
    "table": [{"a.png": HUGE, "a.csv": b"file,label\na.png,cat"}, "--labels=in/a.csv"],
    "filter": [{"a.png": HUGE}, "--filter=width > 1"],
    "shrinking": [{"a.png": HUGE}, "--max-side=8"],
    "mask": [{"images/a.jpg": picture(), "masks/a.png": HUGE}, "--masks=in/masks"],
    "mask in a shard": [{"a.tar": tar_bytes({"a.jpg": picture(), "a.mask.png": HUGE})}],
}


@pytest.mark.parametrize("kind", ["png", "jpeg", "webp", "gif", "bmp", "tiff"])
def test_each_format_is_refused_by_its_stated_size(pack, kind):
    pack({"a.jpg": getattr(bombs, kind)(SIDE + 1, SIDE)}, refused=f"32769 x 32768 {TOO_MANY}")


@pytest.mark.parametrize("way", WAYS_IN)
def test_each_source_refuses_too_many_pixels(pack, way):
    pack(*WAYS_IN[way], refused=TOO_MANY)


def test_max_pixels_holds_for_masks_too(pack):
    files = {"images/a.jpg": picture(), "masks/a.png": bombs.png(24, 17)}
    pack(files, "--masks=in/masks", "--max-pixels=384", refused="more than the limit of 384")


@pytest.mark.parametrize(
    ("file", "words"),
    [
        pytest.param(bombs.png(SIDE, SIDE), "PNG is damaged", id="empty png"),
        pytest.param(bombs.png(SIDE, SIDE, interlaced=True), "PNG is damaged", id="interlaced"),
        pytest.param(bombs.jpeg(SIDE, SIDE), "JPEG is damaged", id="empty jpeg"),
        pytest.param(bombs.png(SIDE * SIDE, 1), "limit of 1000000 a side", id="one row"),
        pytest.param(bombs.webp(SIDE, SIDE), "limit of 16383 a side", id="canvas"),
        pytest.param(bombs.jpeg_of_scans(5000), "limit of 256 scans", id="scans"),
        pytest.param(bombs.tiff(16, 16, tile=2 * SIDE), "tiles", id="tiles"),
    ],
)
def test_a_small_file_within_the_pixel_limit_costs_little(pack, file, words):
    pack({"a.jpg": file}, refused=words)


def test_compressed_text_in_a_png_is_never_unpacked(pack):
    text = bombs.png_chunk(b"zTXt", b"key\0\0" + zlib.compress(bytes(7 * bombs.MIB)))
    pack({"a.png": bombs.png(8, 8, rows=bytes(16), before=text * 200)})


@pytest.mark.uninstrumented
def test_an_image_that_does_not_fit_in_memory_is_named_and_never_skipped(pack):
    files = {"a.gif": bombs.gif(SIDE, SIDE), "b.jpg": picture()}
    pack(files, "--on-error=skip", refused="in/a.gif: out of memory")


@pytest.mark.full_size
def test_an_image_at_the_limit_is_packed_and_loaded_in_little_memory(
    pack, capped, dlpack, build, tmp_path
):
    for width, options in [(SIDE, []), (SIDE + 8, [f"--max-pixels={1 << 31}"])]:
        file = bombs.png(width, SIDE, rows=bytes((width // 8 + 1) * SIDE))
        pack({"a.png": file}, *options, seconds=120)
        assert rows(dlpack, tmp_path / "out.dlpk")[0]["width"] == width
        preview = ["preview", "out.dlpk", "-o", f"{width}.png", "--pipeline=resize(224)"]
        capped(build / "dlpack", *preview, seconds=120)
