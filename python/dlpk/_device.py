"""Names of devices, and arrays that lie on a GPU."""

import re
import sys
import warnings
from typing import Any, NoReturn

import numpy as np

from dlpk import _arrays, _checks, _native
from dlpk._errors import ArgumentError, ArgumentTypeError

CPU = -1

# DLPack's numbers for devices, and the array API's for streams.
_HOST, _CUDA = (1, 0), 2
_NO_WAIT, _LEGACY_STREAM = -1, 1

# It names an idle stream to `__dlpack__`, and lets go of an array once its readers are queued.
_JAX_READS_UNSEEN = (
    "dlpk: JAX reads a batch on a stream that the loader cannot follow. Keep each batch until "
    "block_until_ready() has returned for a result of its step, or it may be overwritten."
)


def parse(device: object) -> int | None:
    """The number of a GPU, CPU, or None for a GPU that is yet to be chosen."""
    name = f"cuda:{device}" if type(device) is int else str(device)
    if name in ("cpu", "cpu:0"):
        return CPU
    match = re.fullmatch("cuda(?::([0-9]{1,4}))?", name)
    if not match:
        raise ArgumentError(f"device must be 'cpu', 'cuda' or like 'cuda:1', not {device!r}")
    return None if match[1] is None else int(match[1])


class DeviceArray:
    """An array on a GPU, as `dlpk.Loader(device="cuda")` delivers it.

    A framework takes it without a copy through its `from_dlpack`, which also makes its current
    stream wait until the array is complete. The memory is used again once this object and the
    framework's array are gone, and only after the work that this stream then holds. JAX works on
    another stream, so keep the object until the result of JAX's work is ready.
    """

    __slots__ = ("_dtype", "_gpu", "_handle", "_offset", "_shape", "_strides")

    def __init__(self, numbers: "_native.Numbers") -> None:
        self._handle, _, self._dtype, self._shape, self._strides, self._offset, self._gpu = numbers

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> str:
        """NumPy's name for the type of an element, or "bfloat16"."""
        return self._dtype

    @property
    def device(self) -> str:
        return f"cuda:{self._gpu}"

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<dlpk.DeviceArray of shape {self._shape} and {self._dtype} on {self.device}>"

    def numpy(self) -> _arrays.Array:
        """A copy in the host's memory. It waits for the array, and for none of your own work."""
        dtype = _arrays.numpy_dtype(self._dtype)
        if 0 in self._shape:
            return np.empty(self._shape, dtype)
        last = sum((size - 1) * step for size, step in zip(self._shape, self._strides, strict=True))
        content = _native.tensor_read(self._handle, self._offset + last + dtype.itemsize)
        return np.ndarray(self._shape, dtype, content, self._offset, self._strides)

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        raise ArgumentTypeError(
            f"the array lies on {self.device}; hand it to your framework's from_dlpack, "
            "or copy it to the host with .numpy()"
        )

    def __reduce__(self) -> NoReturn:
        raise ArgumentTypeError(f"the array lies on {self.device}; pickle its .numpy() instead")

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CUDA, self._gpu

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) == _HOST and copy is not False:
            on_host: Any = self.numpy()
            if max_version is None or np.lib.NumpyVersion(np.__version__) < "2.1.0":
                return on_host.__dlpack__()
            # The capsule must say that it holds a copy, which NumPy does only for one of its own.
            return on_host.__dlpack__(max_version=max_version, copy=True)
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError(f"the array can only be lent as it lies on {self.device}")
        if stream is None:
            stream = _LEGACY_STREAM
        if _checks.integer("stream", stream, _NO_WAIT, _checks.UINT64_MAX) == 0:
            raise ArgumentError("stream 0 is ambiguous; pass 1 for the legacy default stream")
        if sys._getframe(1).f_globals.get("__name__", "").partition(".")[0] == "jax":
            warnings.warn(_JAX_READS_UNSEEN, RuntimeWarning, stacklevel=2)
        if stream != _NO_WAIT:
            _native.tensor_use_on(self._handle, int(stream))
        versioned = max_version is not None and max_version[0] >= 1
        return _native.tensor_export(
            self._handle, self._offset, self._shape, self._strides, versioned
        )
