"""Values on their way into a pack, from Python's objects to the layout of a dlpk_value."""

import importlib
import os
import sys
from collections.abc import Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from dlpk import _arrays, _checks
from dlpk._arrays import Array
from dlpk._errors import ArgumentError, ContentError, LimitError, file_error
from dlpk._fields import Field, Meaning

if TYPE_CHECKING:
    from dlpk._native import ValueToWrite

_LARGEST_SAMPLE = 16 << 30


def _check_size(name: str, size: int) -> None:
    """The library would refuse it too, but only after it has been copied."""
    if size > _LARGEST_SAMPLE:
        raise LimitError(f"{name} is past the limit of 16 GiB a sample; split it into several")


def _stored(name: str, array: Array, dtype: str) -> Array:
    _check_size(name, array.size * (2 if dtype == "bfloat16" else np.dtype(dtype).itemsize))
    return _arrays.cast(name, array, dtype)


def _laid_out(
    data: bytes, shape: tuple[int, ...] = (), length: int = 0, *offsets: list[int]
) -> "ValueToWrite":
    levels = (np.array(level, np.uint64).tobytes() for level in offsets)
    return (data, np.array(shape, np.int64).tobytes(), length, *levels)


def image_value(name: str, value: Any, apply_exif: bool) -> "ValueToWrite":
    if isinstance(value, bytes | bytearray | memoryview):
        return _laid_out(bytes(value))
    if isinstance(value, str | os.PathLike):
        return _laid_out(_read_file(name, value))
    pillow = sys.modules.get("PIL.Image")
    if pillow and isinstance(value, pillow.Image):
        value = _pillow_pixels(name, value, apply_exif)
    array = _arrays.numbers(name, value)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.dtype.kind not in "iu":
        raise ArgumentError(
            f"{name} has {array.dtype} pixels; scale them to 0..255 and convert them to uint8"
        )
    if array.ndim < 2 or array.shape[2:] not in ((), (3,)):
        raise ArgumentError(
            f"{name} has the shape {array.shape}, but pixels must be (height, width) or "
            "(height, width, 3); pass an image file as bytes"
        )
    return _laid_out(_stored(name, array, "uint8").tobytes(), array.shape)


def _read_file(name: str, value: object) -> bytes:
    path = _checks.path(name, value)
    try:
        with open(path, "rb") as file:
            _check_size(name, os.fstat(file.fileno()).st_size)
            return file.read()
    except OSError as error:
        message = f"{name}: cannot read {os.fsdecode(path)!r}: {error.strerror}"
        raise file_error(error.errno, message) from None


def _pillow_pixels(name: str, image: Any, apply_exif: bool) -> Any:
    if image.mode.startswith(("I", "F")):
        raise ArgumentError(f"{name} has the mode {image.mode}; scale it to 8 bits, as L or RGB")
    try:
        if apply_exif:
            image = importlib.import_module("PIL.ImageOps").exif_transpose(image)
        return image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    except (OSError, ValueError) as error:
        raise ContentError(f"{name}: Pillow cannot read it: {error}") from error


def field_value(name: str, field: Field, value: Any, classes: Mapping[str, int]) -> "ValueToWrite":
    """Any value but an image's. The library checks what it holds."""
    # Take off all lists but the innermost, and note where each of their entries starts.
    entries, starts = [value], []
    for _ in range(field.list_depth - 1):
        lists = [_checks.ordered(name, entry, f"lists that fit {field.type}") for entry in entries]
        starts.append(_starts(lists))
        entries = [member for members in lists for member in members]

    if field.meaning in (Meaning.TEXT, Meaning.BYTES):
        strings = [_string(name, field, entry) for entry in entries]
        starts.append(_starts(strings))
        return _laid_out(b"".join(strings), (), starts[0][1], *starts[1:])

    if field.meaning == Meaning.CLASS:
        entries = [_class_numbers(name, entry, classes) for entry in entries]
    arrays = [_items(name, field, entry) for entry in entries]
    if field.list_depth == 0:
        return _laid_out(arrays[0].tobytes(), arrays[0].shape)
    starts.append(_starts(arrays))
    data = b"".join(array.tobytes() for array in arrays)
    return _laid_out(data, _item_shape(name, field, arrays), starts[0][1], *starts[1:])


def _starts(lists: list[Any]) -> list[int]:
    return [0, *accumulate(map(len, lists))]


def _string(name: str, field: Field, value: object) -> bytes:
    if field.meaning == Meaning.TEXT:
        return _checks.utf8(name, value)
    if not isinstance(value, bytes | bytearray | memoryview):
        raise _checks.wrong_type(name, "bytes", value)
    return bytes(value)


def class_number(name: str, class_name: str, classes: Mapping[str, int]) -> int:
    if class_name not in classes:
        hint = "give its number" if classes else "no classes are listed, so give a number"
        raise ArgumentError(
            f"{name}: there is no class {class_name!r}; "
            + _checks.suggestion(class_name, classes, hint)
        )
    return classes[class_name]


def _class_numbers(name: str, value: Any, classes: Mapping[str, int]) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "UO":
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_class_numbers(name, member, classes) for member in value]
    return class_number(name, value, classes) if isinstance(value, str) else value


def _items(name: str, field: Field, value: Any) -> Array:
    """One item or, if the field has lists, an innermost list of items."""
    array = _arrays.numbers(name, value)
    wanted = [-1, *field.shape] if field.list_depth else field.shape
    if field.list_depth and array.shape == (0,):
        array = array.reshape([max(size, 0) for size in wanted])
    # COCO writes an outline, and the keypoints of an object, as one flat list.
    is_flat = field.meaning in (Meaning.POLYGONS, Meaning.KEYPOINTS) and array.ndim < len(wanted)
    if is_flat and array.ndim > 0 and array.shape[-1] % wanted[-1] == 0:
        array = array.reshape(*array.shape[:-1], array.shape[-1] // wanted[-1], wanted[-1])
    fits = array.ndim == len(wanted) and all(
        size in (-1, actual) for size, actual in zip(wanted, array.shape, strict=True)
    )
    if not fits:
        sizes = ", ".join("any" if size < 0 else str(size) for size in wanted)
        needed = f"the shape ({sizes})" if wanted else "a single number"
        raise ArgumentError(f"{name} has the shape {array.shape}, but {field.type} needs {needed}")
    return _stored(name, array, field.dtype)


def _item_shape(name: str, field: Field, arrays: list[Array]) -> tuple[int, ...]:
    shapes = {array.shape[1:] for array in arrays if len(array)}
    if len(shapes) > 1:
        raise ArgumentError(f"{name} mixes the shapes {sorted(shapes)}; a sample can have only one")
    if shapes:
        return shapes.pop()
    return arrays[0].shape[1:] if arrays else tuple(max(size, 0) for size in field.shape)
