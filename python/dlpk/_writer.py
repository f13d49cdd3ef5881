"""Writing a pack, one sample at a time."""

import os
import threading
import warnings
from collections.abc import Iterable, Mapping, Sized
from typing import Any, Literal, NoReturn

from numpy.typing import ArrayLike

from dlpk import _arrays, _checks, _native, _values
from dlpk._checks import UINT64_MAX, Path
from dlpk._errors import (
    ArgumentError,
    ArgumentTypeError,
    ExistingFileError,
    LimitError,
    StateError,
    file_error,
)
from dlpk._fields import Field, Meaning

_MOST_CLASSES = 1 << 24  # the library knows too, but copying the names would take gigabytes
_ENCODINGS = ("keep", "baseline", "jpeg", "webp", "webp-lossless", "raw")


class Writer:
    """Writes a pack, which appears under its name only when it is complete.

    Use it in a `with` block: the pack is finished at its end, and an exception leaves nothing
    behind. Threads may share a writer.

    Args:
        path: the file to write.
        fields: the type of each field, such as {"image": "image", "label": "class"}.
        classes: the class names, by number.
        class_ids: the number that the source gave each class.
        groups: ties fields that have a row for every object, where their names do not.
        metadata: free text about the whole dataset, by key.
        encode: how images are stored. "keep" leaves files as they are, and pixels raw.
        quality: from 1 to 100, wherever an image is encoded with loss.
        max_side: shrinks images until their longer side is at most this.
        min_side: shrinks images until their shorter side is at most this.
        exif: whether an image's orientation tag turns it upright.
        order: how samples lie on disk. Their numbers are the order of adding either way.
        seed: of the order on disk.
        max_pixels: larger images are refused; 2**30 by default.
        overwrite: replaces an existing file, at the moment when the new one is complete.
    """

    _handle: "_native.WriterHandle | None" = None

    def __init__(
        self,
        path: Path,
        fields: Mapping[str, str] | None = None,
        classes: Iterable[str] | None = None,
        *,
        class_ids: ArrayLike | None = None,
        groups: Mapping[str, str] | None = None,
        metadata: Mapping[str, str] | None = None,
        encode: Literal["keep", "baseline", "jpeg", "webp", "webp-lossless", "raw"] = "keep",
        quality: int = 90,
        max_side: int | None = None,
        min_side: int | None = None,
        exif: Literal["apply", "ignore"] = "apply",
        order: Literal["shuffled", "source"] = "shuffled",
        seed: int = 0,
        max_pixels: int | None = None,
        overwrite: bool = False,
        **others: object,
    ) -> None:
        _checks.no_other_keywords(Writer, others, {"force": "use overwrite=True"})
        encoded_path = _checks.path("path", path)
        if isinstance(classes, Sized) and len(classes) > _MOST_CLASSES:
            raise LimitError(
                f"{len(classes)} classes are past the limit of {_MOST_CLASSES}; "
                "store the label as an int"
            )
        names = () if classes is None else _checks.c_strings("classes", classes, "surrogateescape")
        self._path = os.fsdecode(encoded_path)
        self._classes = {
            name.decode(errors="surrogateescape"): number for number, name in enumerate(names)
        }
        self._apply_exif = exif == "apply"
        self._count = 0
        self._lock = threading.RLock()
        self._process = os.getpid()
        try:
            self._handle = _native.writer_create(
                encoded_path,
                fields=_field_specs(fields, {} if groups is None else groups),
                classes=names or None,
                class_ids=None if class_ids is None else _class_ids(class_ids, len(names)),
                metadata=_metadata({} if metadata is None else metadata),
                encode=_checks.choice("encode", encode, _ENCODINGS),
                quality=_checks.integer("quality", quality, 1, 100),
                max_side=_checks.count_or_default("max_side", max_side),
                min_side=_checks.count_or_default("min_side", min_side),
                exif=_checks.choice("exif", exif, ("apply", "ignore")),
                order=_checks.choice("order", order, ("shuffled", "source")),
                seed=_checks.integer("seed", seed, 0, UINT64_MAX),
                max_pixels=_checks.count_or_default("max_pixels", max_pixels, UINT64_MAX),
                overwrite=_checks.flag("overwrite", overwrite),
            )
        except ExistingFileError as error:
            if not os.path.isfile(encoded_path):
                raise
            message = f"{self._path}: the file exists; pass overwrite=True to replace it"
            raise file_error(error.errno, message) from None
        self._fields = {row[0]: Field(*row) for row in _native.writer_fields(self._handle)}

    def add(self, sample: Mapping[str, Any] | None = None, /, **values: Any) -> None:
        """Adds a sample, given as keywords, as a dict or both.

        Its `key` is its number by default. A nullable field may be None or left out. If a value
        is refused, the sample is left out and the writer goes on working.
        """
        if sample is not None:
            if not isinstance(sample, Mapping):
                raise _checks.wrong_type("a sample", "keywords or a dict of its fields", sample)
            values = {**sample, **values}
        with self._own_lock():
            key = values.pop("key", None)
            key = str(self._count) if key is None else key
            encoded_key = _checks.c_string("key", key, "surrogateescape")
            for name in values.keys() - self._fields.keys():
                hint = _checks.suggestion(str(name), self._fields, "list it in the writer's fields")
                raise ArgumentTypeError(f"{self._path}: there is no field {name!r}; {hint}")
            row = tuple(self._value(key, each, values) for each in self._fields.values())
            _native.writer_add(self._live(), encoded_key, row)
            self._count += 1

    def __len__(self) -> int:
        """The samples added so far."""
        return self._count

    def close(self) -> None:
        """Completes the pack, syncs it and gives it its name. Ctrl-C gives it up instead."""
        with self._own_lock():
            # A signal handler that runs meanwhile finds the writer closed.
            handle, self._handle = self._handle, None
            try:
                if handle is not None:
                    _native.writer_finish(handle)
            finally:
                del handle  # A traceback would keep it, and its scratch files, alive.

    def abort(self) -> None:
        """Gives the pack up, and leaves nothing behind."""
        self._handle = None

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None:
            self.close()
        else:
            self.abort()

    def __del__(self) -> None:
        if self._handle is not None and self._process == os.getpid():
            message = f"{self._path} was not written: its dlpk.Writer was never closed"
            warnings.warn(message, RuntimeWarning, stacklevel=2)

    def __reduce__(self) -> NoReturn:
        raise ArgumentTypeError("a writer cannot be pickled; give each process its own file")

    def _own_lock(self) -> "threading.RLock":
        # In a forked child, the lock may belong to a thread that is no longer there.
        if self._process != os.getpid():
            raise StateError(
                f"{self._path}: the writer was made before fork(); give each process its own file"
            )
        return self._lock

    def _live(self) -> "_native.WriterHandle":
        handle = self._handle
        if handle is None:
            raise StateError(f"{self._path}: the writer is closed; add samples before closing it")
        return handle

    def _value(
        self, key: str, field: Field, values: Mapping[str, Any]
    ) -> "_native.ValueToWrite | None":
        name = f"{self._path}: {field.name!r} of sample {key!r}"
        value = values.get(field.name)
        if value is None:
            if field.nullable:
                return None
            raise ArgumentError(f"{name} is missing; give it, or make its type '{field.type}?'")
        if field.meaning == Meaning.IMAGE:
            return _values.image_value(name, value, self._apply_exif)
        return _values.field_value(name, field, value, self._classes)


def _field_specs(fields: object, groups: object) -> tuple[tuple[bytes, bytes, bytes | None], ...]:
    if not isinstance(fields, Mapping):
        raise _checks.wrong_type(
            "fields", "a dict like {'image': 'image', 'label': 'class'}", fields
        )
    if not isinstance(groups, Mapping):
        raise _checks.wrong_type("groups", "a dict from fields to the names of groups", groups)
    for name in groups.keys() - fields.keys():
        raise ArgumentError(f"groups names {name!r}, which is not among the fields")
    return tuple(
        (
            _checks.c_string("a field's name", name),
            _checks.c_string(f"the type of {name!r}", kind),
            _checks.c_string(f"the group of {name!r}", groups[name]) if name in groups else None,
        )
        for name, kind in fields.items()
    )


def _metadata(value: object) -> tuple[tuple[bytes, ...], ...]:
    if not isinstance(value, Mapping):
        raise _checks.wrong_type("metadata", "a dict of strings", value)
    return tuple(_checks.c_strings("metadata's keys and values", pair) for pair in value.items())


def _class_ids(value: ArrayLike, class_count: int) -> bytes | None:
    ids = _arrays.cast("class_ids", _arrays.numbers("class_ids", value), "int64")
    if ids.shape != (class_count,):
        raise ArgumentError(f"class_ids must have one number for each of the {class_count} classes")
    return ids.tobytes() or None
