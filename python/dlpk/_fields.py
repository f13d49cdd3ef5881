"""Fields, and their values on the way out of a pack."""

import enum
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dlpk._arrays import Array, numpy_dtype

if TYPE_CHECKING:
    from dlpk._native import ValueRead


class Meaning(enum.IntEnum):
    """Those of dlpk_meaning that are more than plain numbers to Python."""

    IMAGE = 1
    CLASS = 2
    TEXT = 3
    BYTES = 4
    KEYPOINTS = 6
    POLYGONS = 8


class Field(NamedTuple):
    """A dlpk_field."""

    name: str
    type: str
    group: str | None
    meaning: int
    dtype: str
    list_depth: int
    shape: list[int]
    nullable: bool


def pixels(value: "ValueRead") -> Array:
    data, shape, _, _ = value
    return np.frombuffer(data, np.uint8).reshape(shape)


def to_python(field: Field, value: "ValueRead") -> Any:
    """The innermost list becomes an array, a str or a bytes object, and the others lists."""
    data, shape, length, offsets = value
    if field.meaning in (Meaning.TEXT, Meaning.BYTES):
        spans = pairwise(offsets[-1]) if offsets else [(0, len(data))]
        entries: list[Any] = [bytes(data[start:end]) for start, end in spans]
        if field.meaning == Meaning.TEXT:
            entries = [entry.decode(errors="replace") for entry in entries]
    else:
        items = np.frombuffer(data, numpy_dtype(field.dtype))
        if field.list_depth == 0:
            return items.reshape(shape) if shape else _scalar(items)
        if not offsets:
            return items.reshape(length, *shape)
        items = items.reshape(offsets[-1][-1], *shape)
        entries = [items[start:end] for start, end in pairwise(offsets[-1])]
    for level in reversed(offsets[:-1]):
        entries = [entries[start:end] for start, end in pairwise(level)]
    return entries if offsets else entries[0]


def _scalar(items: Array) -> Any:
    """Python's own number where that is the same type, so that collating keeps every dtype."""
    return items.item() if items.dtype.name in ("bool", "int64", "float64") else items[0]
