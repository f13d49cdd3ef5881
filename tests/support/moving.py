"""Moves samples and their labels through the helper program `move`.

Its dataset has the classes cat, dog, traffic light and bus, with the ids 17, 18, 10 and 6.
"""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

MASK_DTYPES = {"uint8": 2, "uint16": 4, "int32": 7}  # dlpk.h's numbers
SURVIVOR = np.dtype([("row", np.uint32), ("box", np.float32, 4), ("area_factor", np.float32)])

# From the upright image to the pixels that a file with this EXIF orientation stores.
STORE = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: a.swapaxes(0, 1)[::-1, ::-1],
    8: lambda a: np.rot90(a, -1),
}


@dataclass
class Sample:
    """Everything is upright. The lists are empty, or have an entry for each object."""

    image: np.ndarray
    orientation: int = 1
    mask: np.ndarray | None = None
    boxes: list = field(default_factory=list)
    classes: list = field(default_factory=list)
    crowd: list = field(default_factory=list)
    keypoints: list = field(default_factory=list)
    polygons: list = field(default_factory=list)  # outlines, each as x, y, x, y and so on
    runs: list = field(default_factory=list)

    def blobs(self):
        count = max(map(len, (self.boxes, self.keypoints, self.polygons, self.runs)))
        polygons, runs = self.polygons or [[]] * count, self.runs or [[]] * count
        outlines = [np.ravel(outline) for polygon in polygons for outline in polygon]
        stored = STORE[self.orientation](self.image)
        mask = np.zeros((0, 0), np.uint8) if self.mask is None else self.mask
        points = len(self.keypoints[0]) if len(self.keypoints) else 0
        head = [*stored.shape[1::-1], self.orientation, count, points]
        return [
            np.int32([*head, MASK_DTYPES[mask.dtype.name], *mask.shape[::-1]]),
            stored,
            np.array(self.boxes, np.float32),
            np.array(self.classes, np.int64),
            np.array(self.crowd, np.uint8),
            np.array(self.keypoints, np.float32),
            mask,
            offsets(polygons),
            offsets(outlines) // 2,
            np.concatenate([[], *outlines]).astype(np.float32),
            offsets(runs),
            np.concatenate([[], *runs]).astype(np.uint32),
        ]


class Objects(NamedTuple):
    matrix: np.ndarray  # 2x3
    rows: list[int]
    boxes: np.ndarray
    area_factors: np.ndarray
    keypoints: np.ndarray
    masks: np.ndarray


class Moved(NamedTuple):
    image: np.ndarray
    mask: np.ndarray
    tiles: list[Objects]

    @property
    def objects(self):
        (only,) = self.tiles
        return only


def offsets(lists):
    return np.cumsum([0, *map(len, lists)]).astype(np.uint64)


def blank(width, height, **labels):
    return Sample(np.zeros((height, width, 3), np.uint8), **labels)


def to_runs(mask):
    """COCO's run lengths: column-major, and starting with zeroes."""
    flat = np.ravel(mask, "F").astype(np.int8)
    changes = np.flatnonzero(np.diff(flat, prepend=0))
    return np.diff([0, *changes, flat.size])


class Mover:
    def __init__(self, process):
        self.process = process

    def __call__(self, text, *samples, key=0, flip_pairs=""):
        """Takes one sample, or a mosaic's four."""
        blobs = [struct.pack("Q", key), text.encode(), flip_pairs.encode()]
        for sample in [*samples, *[blank(1, 1)] * (4 - len(samples))]:
            blobs += [array.tobytes() for array in sample.blobs()]
        self.process.stdin.write(b"".join(struct.pack("Q", len(blob)) + blob for blob in blobs))
        self.process.stdin.flush()
        if message := self._read(np.uint8).tobytes():
            raise ValueError(message.decode())
        width, height, tile_count = self._read(np.int32)
        image = self._read(np.uint8).reshape(height, width, -1)
        if image.shape[2] > 3:
            image = image.view(np.float32)
        mask = self._read(np.int64).reshape(height, width)
        return Moved(image, mask, [self._read_objects(mask.shape) for _ in range(tile_count)])

    def _read_objects(self, shape):
        matrix = self._read(np.float64).reshape(2, 3)
        kept = self._read(SURVIVOR)
        keypoints = self._read(np.float32)
        keypoints = keypoints.reshape(len(kept), keypoints.size // max(3 * len(kept), 1), 3)
        masks = self._read(np.uint8).reshape(-1, *shape)
        for mask, touched in zip(masks, self._read(np.int32).reshape(-1, 4), strict=True):
            x, y, width, height = touched
            assert np.count_nonzero(mask) == mask[y : y + height, x : x + width].sum()
        rows = kept["row"].tolist()
        return Objects(matrix, rows, kept["box"], kept["area_factor"], keypoints, masks)

    def _read(self, dtype):
        (size,) = struct.unpack("Q", self.process.stdout.read(8))
        return np.frombuffer(self.process.stdout.read(size), dtype)
