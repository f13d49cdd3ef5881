"""The limits as the Python writer meets them, and through it dlpk_writer_add."""

import sys

import pytest
from support import bombs

pytestmark = pytest.mark.uninstrumented

PROGRAM = """
import mmap, os
from pathlib import Path
import numpy as np
import dlpk

def zeroes(size):
    "Never touched, so they take no memory."
    return np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8)

def write(fields, classes=(), **sample):
    try:
        with dlpk.Writer("a.dlpk", fields, classes) as writer:
            writer.add(**sample)
    except dlpk.Error as error:
        assert not os.path.exists("a.dlpk")
        return print(error)
    with dlpk.open("a.dlpk") as dataset:
        np.testing.assert_equal(dataset[0], {"key": "0"} | sample)
    os.unlink("a.dlpk")
    print("written")

def wide(count):
    names = [f"f{n}" for n in range(count)]
    write(dict.fromkeys(names, "int"), **dict.fromkeys(names, 1))
"""
CASES = {
    'write({"image": "image"}, image=Path("huge.png"))': "more than the limit of 1073741824",
    'write({"image": "image"}, image=zeroes(2**35).reshape(-1, 2**15))': "limit of 16 GiB",
    'write({"data": "uint8[?]"}, data=zeroes(2**34 + 1))': "limit of 16 GiB",
    'write({"data": "uint8[17179869185]"})': "limit of 16 GiB",
    'write({"b": "boxes"}, b=np.ones((2**20, 4), np.float32))': "written",
    'write({"b": "boxes"}, b=np.ones((2**20 + 1, 4), np.float32))': "limit of 1048576 objects",
    'write({"n": "int"}, n=1, key="k" * 2**16)': "written",
    'write({"n": "int"}, n=1, key="k" * (2**16 + 1))': "limit of 64 KiB",
    'write({"label": "class"}, ["a"] * (2**24 + 1))': "limit of 16777216",
    "wide(4096)": "written",
    "wide(4097)": "limit of 4096",
}


@pytest.fixture
def run(capped, build):
    def run(*lines, **caps):
        env = {"PYTHONPATH": str(build / "python"), "OPENBLAS_NUM_THREADS": "1"}
        program = "\n".join([PROGRAM, *lines])
        return capped(sys.executable, "-c", program, env=env, **caps).splitlines()

    return run


def test_each_limit(run, tmp_path):
    (tmp_path / "huge.png").write_bytes(bombs.png(32769, 32768))
    for line, case in zip(run(*CASES, megabytes=512), CASES, strict=True):
        assert CASES[case] in line, case
