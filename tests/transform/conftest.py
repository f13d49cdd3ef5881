"""Runs pipelines through the helper programs `apply` and `move`."""

import subprocess
from typing import NamedTuple

import numpy as np
import pytest
from support.moving import Mover

# dlpk.h's number, and the NumPy type that holds the bits.
DTYPES = {
    "uint8": (2, np.uint8),
    "float16": (10, np.float16),
    "bfloat16": (11, np.uint16),
    "float32": (12, np.float32),
}


class Result(NamedTuple):
    size: tuple[int, int]  # width, height
    window: tuple[int, ...]  # x, y, width, height
    matrix: np.ndarray  # 3x3
    pixels: np.ndarray | None  # height x width x channels, whatever the layout was


class Applier:
    def __init__(self, process):
        self.process = process

    def plan(self, text, size, key=0, orientation=1):
        return self._ask(f"{key} {size[0]} {size[1]} 0 {orientation} 0 3 0 {text}", b"")[0]

    def render(self, text, image, key=0, orientation=1, dtype="uint8", channels=3, planar=True):
        image = np.atleast_3d(image)
        height, width, depth = image.shape
        number, holder = DTYPES[dtype]
        line = f"{key} {width} {height} {depth} {orientation} {number} {channels} {int(not planar)}"
        result, data = self._ask(f"{line} {text}", image.tobytes())
        width, height = result.size
        pixels = np.frombuffer(data, holder)
        if planar:
            pixels = pixels.reshape(channels, height, width).transpose(1, 2, 0)
        return result._replace(pixels=pixels.reshape(height, width, channels))

    def _ask(self, line, data):
        self.process.stdin.write(line.encode() + b"\n" + data)
        self.process.stdin.flush()
        answer = self.process.stdout.readline().decode()
        assert answer, f"the helper stopped at {line}"
        if answer.startswith("error "):
            raise ValueError(answer)
        words = answer.split()
        width, height, size, *window = map(int, words[:7])
        matrix = np.array([*map(float, words[7:]), 0, 0, 1]).reshape(3, 3)
        return Result((width, height), tuple(window), matrix, None), self.process.stdout.read(size)


@pytest.fixture
def applier(build):
    program = build / "tests" / "transform" / "apply"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Applier(process)
    assert process.returncode == 0


@pytest.fixture
def move(build):
    program = build / "tests" / "transform" / "move"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Mover(process)
    assert process.returncode == 0
