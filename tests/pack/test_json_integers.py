"""json-c would replace an integer beyond 64 bits by the nearest that fits."""

import json

import pytest
from support.packing import pictures, rows, write_tree


@pytest.mark.parametrize("number", [2**64, 10**38 + 1, -(2**63) - 1])
def test_a_wide_integer_keeps_its_digits(dlpack, tmp_path, number):
    line = {"file": "a.jpg", "note": f'\\" {number} \\', "least": -(2**63) + 1, "hash": number}
    table = json.dumps(line).replace("}", ', "share": 0.123456789012345678901234567890}')
    source = write_tree(tmp_path / "source", {**pictures("a.jpg"), "t.jsonl": table.encode()})
    dlpack("build", source, "--labels", source / "t.jsonl", "-o", tmp_path / "a.dlpk")
    (row,) = rows(dlpack, tmp_path / "a.dlpk")
    assert (row["note"], row["least"], row["hash"]) == (line["note"], line["least"], str(number))
    assert row["share"] == pytest.approx(0.123456789)
