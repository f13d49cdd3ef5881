"""FFCV's files as a source, against one that FFCV wrote."""

import base64
import gzip
import io
import json
import random
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from golden.make_beton import COUNT, sample
from PIL import Image
from support.packing import info, labels, rows, unpacked

FILE = gzip.decompress((Path(__file__).parent.parent / "golden/ffcv.beton.gz").read_bytes())
FIELDS, TABLE_AT = struct.unpack_from("<2xH12xQ", FILE)
ROWS_AT = 24 + 1041 * FIELDS


@pytest.fixture
def pack(dlpack, tmp_path):
    def run(content, *options, status=0):
        (tmp_path / "a.beton").write_bytes(content)
        arguments = ["build", tmp_path / "a.beton", "-o", tmp_path / "a.dlpk", "-f", *options]
        return tmp_path / "a.dlpk", dlpack(*arguments, status=status).stderr

    return run


def patched(at, patch):
    return FILE[:at] + patch + FILE[at + len(patch) :]


def test_every_type_of_field_has_what_ffcv_was_given(dlpack, pack):
    out, said = pack(FILE)
    assert "FFCV" in said and info(dlpack, out)["samples"] == COUNT
    files = unpacked(dlpack, out)
    for number, row in enumerate(rows(dlpack, out)):
        given = sample(number)
        assert (row["label"], row["weight"]) == (given["label"], given["weight"])
        assert json.loads(row["meta"]) == given["meta"]
        assert row["a_name_past_sixt"] == given["a_name_past_sixteen_bytes"].tolist()
        assert row["index_"] == given["index"].tolist()
        assert row["swapped"] == given["swapped"].tolist()
        assert base64.b64decode(row["blob"]) == given["blob"].tobytes()
        assert base64.b64decode(row["wave"]) == given["wave"].tobytes()
        assert (np.array(Image.open(io.BytesIO(files[f"{number}.raw.png"]))) == given["raw"]).all()
        jpeg = files[f"{number}.jpg"]
        assert jpeg in FILE and jpeg.endswith(b"\xff\xd9")
        # FFCV encoded it at quality 95, with the chroma halved.
        assert np.abs(np.array(Image.open(io.BytesIO(jpeg)), int) - given["image"]).mean() < 3


def test_several_files_follow_one_another(dlpack, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.beton").write_bytes(FILE)
    dlpack("build", "{a,b}.beton", "-o", "a.dlpk", "--filter", "label == 6", cwd=tmp_path)
    assert labels(dlpack, tmp_path / "a.dlpk") == [("1", 6), ("6", 6)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no .beton"),
        (patched(0, b"\3"), "version 2"),
        (patched(16, bytes(8)), "never finished"),
        (FILE[:-1], "cut short"),
        (FILE[: TABLE_AT - 1], "cut short"),
        (patched(8, b"\xff" * 8), "too short"),
        (patched(8, b"\4"), "allocations"),
        (patched(24, b"\xff"), "custom type"),
        (patched(ROWS_AT + 5, b"\xff" * 8), "sample 0: field 'image'"),
    ],
    ids=range(9),
)
def test_damage_is_named(pack, content, cause):
    said = pack(content, status=1)[1]
    assert "a.beton" in said and cause in said


def test_a_sample_with_a_wrong_pointer_can_be_skipped(dlpack, pack):
    out, _ = pack(patched(ROWS_AT + 5, b"\1"), "--on-error", "skip")
    assert [key for key, _ in labels(dlpack, out)] == ["1", "2", "3", "4"]


def test_random_damage_never_crashes(build, tmp_path):
    rng, source = random.Random(1), tmp_path / "a.beton"
    descriptors = [24 + 1041 * i + at for i in range(FIELDS) for at in (0, 1, 17, 24, 25, 290)]
    regions = [range(24), descriptors, range(ROWS_AT, ROWS_AT + 500), range(TABLE_AT, len(FILE))]
    for _ in range(40):
        content = bytearray(FILE)
        region = rng.choice(regions)
        for _ in range(3):
            content[rng.choice(region)] = rng.choice([0, 1, 4, 128, 255])
        source.write_bytes(content)
        arguments = ["build", source, "-o", tmp_path / "a.dlpk", "-f", "--on-error=skip"]
        done = subprocess.run([build / "dlpack", *arguments], capture_output=True, timeout=60)
        assert done.returncode in (0, 1), done.stderr
        assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr
