"""Packs of every released format version stay readable. See tests/golden/README.md."""

import hashlib
import io
import math
import subprocess
from pathlib import Path

import numpy as np
import pytest
from golden import values
from PIL import Image
from support.packing import info, read_tree, rows

from spec import reader, seek_index

GOLDEN = Path(__file__).parent.parent / "golden"
CONTENT_IDS = {
    "v1-chunks.dlpk": "6ecf0cd1a5dca0b1",
    "v1-codecs.dlpk": "66df8064d70bb085",
    "v1-fields.dlpk": "80ab5d4d1ff57cfa",
    "v1-images.dlpk": "08c0cdfa6a54f31f",
    "v1-original.dlpk": "15b0538cd7bc9f2a",
    "v1-raw.dlpk": "a4fe515018bd3536",
    "v1-types.dlpk": "12caf1f7163a1c58",
}
FILES = {
    "lossy/large.jpg": "143f90759f29f896",
    "lossy/turned.jpg": "288870898153aa79",
    "perfect/a.png": "f2ab2525c4bcc84e",
    "perfect/b.webp": "44f6a38b6e8e1824",
}
FIELDS = {
    "label": 1,
    "multi_label": [0, 1],
    "text": '"é"\\\n\x1b',
    "captions": ["a", "bc"],
    "keypoints": [[[1, 2, 2], [0, 0, 0]]],
    "polygons": [[[[0, 0], [4, 0], [4, 4]]]],
    "runs": [[4, 380]],
    "brain": 1.5,
    "grid": [[-128, 2], [3, 4]],
    "huge": 2**64 - 1,
    "flag": True,
    "absent": None,
}


def ramp(width, height):
    y, x = np.mgrid[:height, :width]
    return np.dstack([x, 2 * y, x + y]).astype(np.uint8)


def read(name):
    return reader.Pack((GOLDEN / name).read_bytes())


def digest(data):
    return hashlib.sha256(data).hexdigest()[:16]


@pytest.mark.parametrize("path", sorted(GOLDEN.glob("*.dlpk")), ids=lambda path: path.name)
def test_a_golden_pack_is_whole(dlpack, path):
    dlpack("verify", path, "--deep")
    pack = read(path.name)
    pack.verify()
    assert info(dlpack, path)["content_id"] == f"{pack.content_id:016x}" == CONTENT_IDS[path.name]


def test_every_kind_of_field(dlpack):
    pack = read("v1-fields.dlpk")
    [(key, sample)], [row] = pack, rows(dlpack, GOLDEN / "v1-fields.dlpk")
    assert {field.meaning for field in pack.fields} == set(reader.MEANINGS)
    for found in [sample, row]:
        assert {name: found[name] for name in FIELDS} == FIELDS
        assert found["boxes"][0] == pytest.approx([0.1, 2, 3, 4])
        assert found["halves"][:2] == pytest.approx([-2.5, 2**-24])
        assert found["odd"][2] == 0.1 + 0.2
    assert (key, row["key"]) == (b"a.jpg", "a.jpg")
    assert (sample["blob"], row["blob"]) == (b"\0\xff\x07\x09", "AP8HCQ==")
    assert (sample["mask"], row["mask"]) == ([[0] * 24] * 16, {"width": 24, "height": 16})
    assert sample["depth"].data == bytes([1, 2, 3, 4, 5, 6])
    assert math.isnan(sample["odd"][0]) and sample["odd"][1] == -math.inf


def test_every_type():
    pack = read("v1-types.dlpk")
    assert {field.element for field in pack.fields} == set(range(1, len(reader.ELEMENTS)))
    assert {field.meaning for field in pack.fields} == set(reader.MEANINGS)
    assert {(field.placement, field.nullable) for field in pack.fields} == {
        (placement, nullable) for placement in range(3) for nullable in (False, True)
    }
    assert dict(pack.metadata) == values.METADATA
    assert values.GROUPS.items() <= {(field.name, field.group) for field in pack.fields}
    for number, (key, sample) in enumerate(pack):
        assert key.decode() == values.KEYS[number]
        for name, value in sample.items():
            if isinstance(value, reader.Image):
                value = np.frombuffer(value.data, np.uint8).reshape(4, 6, 3).tolist()
            assert value == values.TYPES[name][1][number], name


def test_each_layout_of_jpeg_has_a_seek_index_with_entries():
    images = {key.decode(): sample["image"] for key, sample in read("v1-codecs.dlpk")}
    for name in ["grey", "444", "422", "420", "440", "restarts"]:
        assert seek_index.check(images[f"{name}.jpg"].index, images[f"{name}.jpg"].data) > 0


@pytest.mark.parametrize(
    "name", ["optional-feature", "section", "longer-frames", "meaning", "image-flag"]
)
def test_what_a_later_version_may_add_is_passed_over(dlpack, tmp_path, name):
    path = GOLDEN / f"newer/{name}.dlpk"
    dlpack("verify", path, "--deep")
    read(path).verify()
    dlpack("build", path, "-o", tmp_path / "copy.dlpk")
    for pack in [path, tmp_path / "copy.dlpk"]:
        assert rows(dlpack, pack) == [
            {"index": 0, "key": "a", "width": 37, "height": 23, "number": 7}
        ]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("required-feature", "needs a newer dlpack"),
        ("version", "needs a newer dlpack"),
        ("cut", "cut short"),
        ("unfinished", "unfinished build"),
        ("header", "header is damaged"),
        ("image", "checksum"),
        ("column", "checksum"),
    ],
)
def test_a_bad_pack_always_fails(dlpack, tmp_path, name, words):
    path = GOLDEN / f"bad/{name}.dlpk"
    assert words in dlpack("verify", path, status=1).stderr
    assert words in dlpack("unpack", path, "-o", tmp_path, status=1).stderr
    with pytest.raises(reader.Invalid):
        read(path).verify()


def test_image_files(dlpack, build, tmp_path):
    path, pack = GOLDEN / "v1-images.dlpk", read("v1-images.dlpk")
    assert {key.decode(): digest(sample["image"].data) for key, sample in pack} == FILES
    dlpack("unpack", path, "-o", tmp_path)
    assert {name: digest(data) for name, data in read_tree(tmp_path).items()} == FILES
    assert [(row["width"], row["height"], row["label"]) for row in rows(dlpack, path)] == [
        (128, 96, 0),
        (16, 24, 0),
        (24, 16, 1),
        (24, 16, 1),
    ]
    assert [sample["label"] for _, sample in pack] == [0, 0, 1, 1]
    images = [sample["image"] for _, sample in pack]
    assert [image.orientation for image in images] == [1, 6, 1, 1]
    assert [seek_index.check(image.index, image.data) > 0 for image in images[:2]] == [True, False]
    loop = subprocess.run([build / "examples/loop", path], capture_output=True, check=True)
    assert loop.stdout == b"4 images\n"


def test_raw_pixels(dlpack, tmp_path):
    wanted = [np.full((40, 50), 7, np.uint8), ramp(24, 16)]
    dlpack("unpack", GOLDEN / "v1-raw.dlpk", "-o", tmp_path)
    files = read_tree(tmp_path)
    for (key, sample), pixels in zip(read("v1-raw.dlpk"), wanted, strict=True):
        assert sample["image"].data == pixels.tobytes()
        assert np.array_equal(Image.open(io.BytesIO(files[key.decode()])), pixels)


def test_a_converted_image_and_its_original(dlpack, tmp_path):
    [(_, sample)] = read("v1-original.dlpk")
    dlpack("unpack", GOLDEN / "v1-original.dlpk", "-o", tmp_path)
    assert read_tree(tmp_path) == {"ramp.bmp": sample["image"].original}
    for file in [sample["image"].data, sample["image"].original]:
        assert np.array_equal(Image.open(io.BytesIO(file)), ramp(24, 16))


def test_a_set_of_parts(dlpack, tmp_path):
    folder, whole = GOLDEN / "v1-parts", GOLDEN / "v1-images.dlpk"
    dlpack("verify", folder, "--deep")
    parts = [reader.Pack(content) for content in read_tree(folder).values()]
    for part in parts:
        part.verify()
    assert reader.samples_of_set(parts) == list(read(whole.name))
    assert rows(dlpack, folder) == rows(dlpack, whole)
    assert info(dlpack, folder)["content_id"] == "1290b1936be69e05"

    first = (folder / "part-00000-of-00003.dlpk").read_bytes()
    (tmp_path / "headless").write_bytes(bytes(64) + first[64:])
    dlpack("repair", tmp_path / "headless", "-o", tmp_path / "repaired")
    assert (
        reader.Pack((tmp_path / "repaired").read_bytes()).content_id
        == reader.Pack(first).content_id
    )
