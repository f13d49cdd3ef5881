"""NumPy arrays from whatever users hold numbers in, without changing a value unnoticed."""

import importlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dlpk._checks import wrong_type
from dlpk._errors import ArgumentError

Array: TypeAlias = NDArray[Any]


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    try:
        found: np.dtype[Any] = np.dtype(importlib.import_module("ml_dtypes").bfloat16)
    except ImportError:
        raise ArgumentError(
            "NumPy has no bfloat16; run 'pip install ml_dtypes', which adds it, "
            "or use dlpk.torch.Loader or float16"
        ) from None
    return found


def numbers(name: str, value: Any) -> Array:
    """A number, nested lists, an array or a torch tensor as an array of bools, ints or floats."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        if str(value.dtype) == "torch.bfloat16":
            value = value.float()
    try:
        array: Array = np.asarray(value)
    except (TypeError, ValueError):
        raise wrong_type(name, "numbers in rows of one length", value) from None
    if array.dtype.name == "bfloat16":
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        raise wrong_type(name, "numbers of at most 64 bits, alone or in a list or array", value)
    if isinstance(value, list | tuple) and array.dtype == np.float64:
        return _unrounded(name, value, array)
    return array


def _unrounded(name: str, value: Any, floats: Array) -> Array:
    """NumPy makes floats of a list that int64 cannot hold, and rounds its large integers."""
    large = np.abs(floats) >= 2**53
    if not large.any():
        return floats
    exact = np.asarray(value, object)
    if all(isinstance(number, int | np.integer) and number >= 0 for number in exact.flat):
        return exact.astype(np.uint64)
    for number, rounded in zip(exact[large], floats[large].tolist(), strict=True):
        if number != rounded:
            raise ArgumentError(f"{name} holds {number}, which does not fit one type with the rest")
    return floats


def cast(name: str, array: Array, dtype_name: str) -> Array:
    """A float type may round. Any other change of a value is refused."""
    dtype = numpy_dtype(dtype_name)
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        result = array.astype(dtype)
        if "float" in dtype_name:
            changed = np.isfinite(array) & ~np.isfinite(result)
        else:
            changed = result != array
    if changed.any():
        raise ArgumentError(f"{name} holds {array[changed][0]}, which does not fit {dtype_name}")
    return result
