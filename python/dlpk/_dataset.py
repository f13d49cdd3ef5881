"""Datasets, read one sample at a time."""

import copy
import math
import os
import warnings
from collections.abc import Iterable, Iterator
from multiprocessing.reduction import ForkingPickler
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dlpk import _checks, _fields, _native, _places
from dlpk._checks import Path
from dlpk._errors import ArgumentError, Error, RangeError, StateError
from dlpk._fields import Field, Meaning
from dlpk._places import Paths

Io: TypeAlias = Literal["auto", "mmap", "pread"]


class Dataset:
    """The samples of one or more packs. Threads and forked processes may share it.

    It is a map-style dataset to torch's DataLoader. A pickle holds only the absolute paths, and
    refuses to load if the files have changed. A URL's password and query are left out of it,
    unless `multiprocessing` is passing it to another process.

    Attributes:
        classes: the class names, by number.
        class_ids: the number that the source gave each class, such as COCO's category id.
        fields: the type of each field, as `Writer` takes them.
        groups: the group of each field that has a row for every object.
    """

    def __init__(
        self,
        path: Paths,
        *,
        io: Io = "auto",
        cache_dir: Path | None = None,
        cache_size: int | str | None = None,
        **others: object,
    ) -> None:
        _checks.no_other_keywords(Dataset, others, {})
        paths = _places.listed(path)
        io_number = _checks.choice("io", io, ("auto", "mmap", "pread"))
        self._cache_dir, self._cache_size = _cache_folder(cache_dir), _cache_bytes(cache_size)
        handle = _native.dataset_open(paths, io_number, self._cache_dir, self._cache_size or 0)
        self._count, self._content_id, rows, classes = _native.dataset_describe(handle)
        self._handle: _native.DatasetHandle | None = handle
        self._paths = [_places.lasting(each) for each in paths]
        self._io = io
        self._fields = {row[0]: Field(*row) for row in rows}
        self.classes = [name for name, _ in classes]
        self.class_ids = [number for _, number in classes]
        self.fields = {name: field.type for name, field in self._fields.items()}
        self.groups = {name: field.group for name, field in self._fields.items() if field.group}
        self._cache_warnings: set[str] = set()  # Copies share it, as they share the cache.
        self._warn_of_cache()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        """The sample's "key" and all of its fields, with images as upright H×W×3 uint8."""
        return self.read(index)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return (self[index] for index in range(len(self)))

    def read(
        self,
        index: SupportsIndex,
        fields: Iterable[str] | None = None,
        *,
        channels: int = 3,
        **others: object,
    ) -> dict[str, Any]:
        """Like `dataset[index]`, but only the named fields, and images with 1 or 3 channels."""
        _checks.no_other_keywords(self.read, others, {})
        channels = _checks.channels(channels)
        names = self._fields if fields is None else _checks.ordered("fields", fields)
        sample, key = self._open_sample(index)
        result: dict[str, Any] = {"key": key.decode(errors="surrogateescape")}
        for field in [self._field(name) for name in names if name != "key"]:
            if field.meaning == Meaning.IMAGE:
                value = _native.sample_decode(sample, field.name, channels)
                result[field.name] = value and _fields.pixels(value)
            else:
                value = _native.sample_get(sample, field.name, field.list_depth)
                result[field.name] = value and _fields.to_python(field, value)
        return result

    def image_bytes(self, index: SupportsIndex, field: str = "image") -> bytes | None:
        """The image's file as it is stored, or None if a nullable image is absent."""
        if self._field(field).meaning != Meaning.IMAGE:
            raise ArgumentError(f"the field {field!r} is no image; get it from dataset[index]")
        value = _native.sample_get(self._open_sample(index)[0], field, 0)
        if value is None:
            return None
        data, shape, _, _ = value
        if shape:
            raise ArgumentError(
                f"sample {index} is stored as pixels, not as a file; get it from dataset[index]"
            )
        return bytes(data)

    def metadata(self, key: str) -> str | None:
        """The text that the writer stored under this key, or None."""
        value = _native.dataset_metadata(self._live(), _checks.c_string("key", key))
        return None if value is None else value.decode(errors="replace")

    def select(self, filter: str) -> NDArray[np.int64]:
        """The numbers of the samples that pass the filter, in rising order. Reads no image."""
        text = _checks.filter_text(filter)
        return np.frombuffer(_native.dataset_select(self._live(), text), np.int64)

    def close(self) -> None:
        """Lets go of the files. Loaders made from this dataset go on working."""
        self._handle = None

    def __enter__(self) -> "Dataset":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> "Dataset":
        """Shares the open files, and is closed on its own."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "Dataset":
        return _restore(type(self), copy.deepcopy(self._whole_state(), memo))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        ForkingPickler.register(cls, _for_another_process)

    def __getstate__(self) -> dict[str, Any]:
        shown = [_places.without_secrets(each) for each in self._paths]
        return {
            **vars(self),
            "_handle": None,
            "_paths": shown,
            "_had_secrets": shown != self._paths,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        had_secrets = vars(self).pop("_had_secrets", False)
        try:
            reopened = Dataset(
                self._paths, io=self._io, cache_dir=self._cache_dir, cache_size=self._cache_size
            )
        except Error as error:
            if not had_secrets:
                raise
            raise StateError(
                f"{error}. A pickle holds no URL's password or query; pass the URL on instead, "
                "and open it there"
            ) from None
        self._cache_warnings = reopened._cache_warnings
        if reopened._content_id != self._content_id:
            raise StateError(
                f"{self._name()}: the content has changed since this dataset was opened; "
                "put the earlier files back, or open it again"
            )
        self._handle = reopened._handle

    def __repr__(self) -> str:
        return f"<dlpk.Dataset {self._name()!r}: {len(self)} samples of {', '.join(self.fields)}>"

    def _whole_state(self) -> dict[str, Any]:
        return {**self.__getstate__(), "_paths": self._paths, "_had_secrets": False}

    def _name(self) -> str:
        more = len(self._paths) - 1
        return _places.without_secrets(self._paths[0]) + (f" and {more} more" if more else "")

    def _live(self) -> "_native.DatasetHandle":
        handle = self._handle
        if handle is None:
            raise StateError(f"{self._name()}: the dataset is closed; open it again")
        return handle

    def _warn_of_cache(self) -> None:
        handle = self._handle
        text = self._cache_dir and handle and _native.cache_warning(handle)
        if isinstance(text, str) and text not in self._cache_warnings:
            self._cache_warnings.add(text)
            warnings.warn(f"dlpk: {text}", RuntimeWarning, stacklevel=3)

    def _field(self, name: object) -> Field:
        if not isinstance(name, str):
            raise _checks.wrong_type("a field's name", "a string", name)
        if name not in self._fields:
            hint = _checks.suggestion(name, self._fields, f"it has {', '.join(self._fields)}")
            raise RangeError(f"the dataset has no field {name!r}; {hint}")
        return self._fields[name]

    def _open_sample(self, index: object) -> tuple["_native.SampleHandle", bytes]:
        number = _checks.whole_number("a sample's index", index)
        if not -self._count <= number < self._count:
            raise RangeError(f"there is no sample {number}; the dataset has {self._count}")
        self._warn_of_cache()
        return _native.sample_open(self._live(), number % self._count)


def _restore(kind: type[Dataset], state: dict[str, Any]) -> Dataset:
    dataset = object.__new__(kind)
    dataset.__setstate__(state)
    return dataset


def _for_another_process(dataset: Dataset) -> tuple[Any, ...]:
    return _restore, (type(dataset), dataset._whole_state())


ForkingPickler.register(Dataset, _for_another_process)


def open(
    path: Paths,
    *,
    io: Io = "auto",
    cache_dir: Path | None = None,
    cache_size: int | str | None = None,
    **others: object,
) -> Dataset:
    """Opens a pack, a folder of packs, a shell pattern, a URL or a list of those as one dataset.

    `io` says how files are read: "mmap", "pread", or "auto" for pread on network file systems.
    `cache_dir` keeps what is fetched from a URL. `cache_size` is that folder's limit over all
    processes, in bytes or as text such as "50G"; by default it is what the disk can spare.
    """
    _checks.no_other_keywords(open, others, {})
    return Dataset(path, io=io, cache_dir=cache_dir, cache_size=cache_size)


def _cache_folder(value: Path | None) -> bytes | None:
    if value is None:
        return None
    folder = _checks.path("cache_dir", value)
    return folder if os.path.isabs(folder) else os.path.join(os.getcwdb(), folder)


def _cache_bytes(value: object) -> int | None:
    if value is None:
        return None
    if isinstance(value, str):
        try:
            return _native.parse_size(_checks.c_string("cache_size", value))
        except ArgumentError as error:
            raise ArgumentError(f"cache_size: {error}") from None
    if isinstance(value, float) and math.isfinite(value):  # such as 50e9, or a share of a size
        value = int(value)
    return _checks.integer("cache_size", value, 1, 2**63 - 1)
