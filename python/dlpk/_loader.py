"""The loader that yields NumPy arrays, or arrays on a GPU for any framework."""

import copy
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dlpk import _arrays, _checks, _device, _native, _options
from dlpk._checks import UINT64_MAX, Path
from dlpk._dataset import Dataset, Io
from dlpk._device import CPU, DeviceArray
from dlpk._engine import Engine, Pass, Placement
from dlpk._errors import ArgumentError
from dlpk._places import Paths

Pipeline: TypeAlias = str | Sequence[str] | None
Weights: TypeAlias = Literal["balanced"] | ArrayLike | Mapping[Any, float] | None
_Self = TypeVar("_Self", bound="Loader")

# A loop that spends less of its time than this on getting batches is held up by its model.
_NOTICEABLE_WAIT = 0.05


class Loader:
    """Batches of a dataset, made by threads in C. Each pass over it is the next epoch.

    A batch is a dict of arrays, which stay valid for as long as they are held.

    Args:
        dataset: a `Dataset`, or anything that `dlpk.open` takes.
        batch_size: for each rank.
        pipeline: steps such as "random_resized_crop(224) | hflip | normalize". A list gives
            several views of each sample, and makes "image" a list.
        shuffle: a new order for every epoch, instead of the source's. "chunks" reads whole chunks,
            for data that is larger than memory; for a URL that is what True means.
        seed: fixes the order and every random choice. It must be the same on all ranks.
        threads: by default, one for each processor.
        prefetch: batches made ahead; by default enough to keep the threads busy.
        fields: what to deliver, in this order.
        as_tuple: delivers the values without their names.
        dtype: of images: uint8, float32, float16 or bfloat16.
        layout: of images. "channels_last" has the shape of NCHW and the memory order of NHWC.
        channels: of images: 1 or 3.
        collate: for images of several sizes. "pad" pads them at the right and bottom. "list"
            makes lists of the images, the masks and the objects' fields, none of them padded.
        group_by: "aspect" gives each batch images of like shape, which need less padding.
        filter: keeps only the samples that pass, such as 'label in ("cat", "dog")'.
        indices: a subset, whose order and duplicates are kept.
        weights: draws with replacement: "balanced", a weight for each sample of the dataset, or a
            dict by class name or number, in which other classes weigh 1.
        epoch_size: the samples of an epoch, over all ranks.
        repeats: each sample comes so many times in a row, augmented afresh.
        lanes: the runs of chunks that shuffle="chunks" interleaves; by default a multiple of
            `world_size`, or what a restored state had.
        reuse: with shuffle="chunks", uses what was read so many times, augmented afresh.
        rank: which of the `world_size` processes this is.
        world_size: the processes that share each epoch, and take the same number of steps.
        drop_last: leaves out a last batch that is not full.
        pad_last: fills it up instead, with repeats that are False in "valid".
        device: "cuda" or "cuda:N" delivers all but text on that GPU, each as a `DeviceArray`.
        decode: where images for a GPU are decoded and transformed. "auto" takes the GPU, unless
            it fails its self-check; "gpu" and "cpu" insist.
        scaled_decode: decodes a JPEG that is much larger than its output at 1/2, 1/4 or 1/8 of its
            size. That is faster and changes its pixels slightly; labels stay as they are.
        transform: a function of the batch's dict, whose result is delivered in its place.
        on_error: "skip" replaces a damaged sample, and marks it False in "valid".
        io: how files are read, as for `dlpk.open`.
        cache_dir: a folder that keeps what is fetched from a URL, for later epochs and runs.
        cache_size: its limit over all processes, in bytes or as text such as "50G".
        trace: keeps a timeline for `write_trace`.
    """

    # Lightning looks for this wherever it finds a sampler.
    batch_sampler = None

    def __init__(
        self,
        dataset: Dataset | Paths,
        batch_size: int = 1,
        *,
        pipeline: Pipeline = None,
        shuffle: bool | Literal["chunks"] = False,
        seed: int = 0,
        threads: int | None = None,
        prefetch: int | None = None,
        fields: Iterable[str] | None = None,
        as_tuple: bool = False,
        dtype: object = None,
        layout: Literal["nchw", "nhwc", "channels_last"] = "nchw",
        channels: int = 3,
        collate: Literal["stack", "pad", "list"] = "stack",
        group_by: Literal["aspect"] | None = None,
        filter: str | None = None,
        indices: ArrayLike | None = None,
        weights: Weights = None,
        epoch_size: int | None = None,
        repeats: int = 1,
        lanes: int | None = None,
        reuse: int = 1,
        rank: int | None = None,
        world_size: int | None = None,
        drop_last: bool = False,
        pad_last: bool = False,
        device: object = "cpu",
        decode: Literal["auto", "gpu", "cpu"] = "auto",
        scaled_decode: bool = False,
        transform: Callable[[dict[str, Any]], Any] | None = None,
        on_error: Literal["raise", "skip"] = "raise",
        io: Io = "auto",
        cache_dir: Path | None = None,
        cache_size: int | str | None = None,
        trace: bool = False,
        **others: object,
    ) -> None:
        _checks.no_other_keywords(Loader, others, _options.ADVICE)
        self._gpu = _device.parse(device)
        if decode == "gpu" and self._gpu == CPU:
            raise ArgumentError("decode='gpu' delivers batches on the GPU; set device='cuda' too")
        if transform is not None and not callable(transform):
            raise _checks.wrong_type("transform", "a function; steps go in pipeline", transform)
        opening: dict[str, Any] = {"io": io, "cache_dir": cache_dir, "cache_size": cache_size}
        given = [name for name, value in opening.items() if value not in (None, "auto")]
        if isinstance(dataset, Dataset) and given:
            raise ArgumentError(
                f"the dataset is open already; pass {' and '.join(given)} to dlpk.open instead"
            )
        self._transform = transform
        self._transform_seconds = 0.0
        self._as_tuple = _checks.flag("as_tuple", as_tuple)
        self._rank = None if rank is None else _checks.integer("rank", rank)
        self._world_size = _checks.count_or_default("world_size", world_size)
        self._threads = _checks.count_or_default("threads", threads)
        self._batch_size = _checks.integer("batch_size", batch_size, 1)
        dtype_name = _options.dtype_name(dtype)
        if dtype_name:
            self._check_dtype(dtype_name)

        # The engine has a dataset of its own, so the caller may close theirs.
        self._dataset = dataset if isinstance(dataset, Dataset) else Dataset(dataset, **opening)
        self._owns_dataset = self._dataset is not dataset
        options = {
            "batch_size": self._batch_size,
            "shuffle": _options.shuffle(shuffle),
            "seed": _checks.integer("seed", seed, 0, UINT64_MAX),
            "prefetch": _checks.count_or_default("prefetch", prefetch),
            "fields": _options.fields(fields),
            "dtype": _options.dtype(dtype_name),
            "layout": _checks.choice("layout", layout, ("nchw", "nhwc", "channels_last")),
            "channels": _checks.channels(channels),
            "collate": _checks.choice("collate", collate, ("stack", "pad", "list")),
            "group_by": _options.group_by(group_by),
            "filter": None if filter is None else _checks.filter_text(filter),
            "epoch_size": _checks.count_or_default("epoch_size", epoch_size, UINT64_MAX),
            "repeats": _checks.integer("repeats", repeats, 1),
            "lanes": _checks.count_or_default("lanes", lanes),
            "reuse": _checks.integer("reuse", reuse, 1),
            "drop_last": _checks.flag("drop_last", drop_last),
            "pad_last": _checks.flag("pad_last", pad_last),
            "decode": _checks.choice("decode", decode, ("auto", "gpu", "cpu")),
            "scaled_decode": _checks.flag("scaled_decode", scaled_decode),
            "on_error": _checks.choice("on_error", on_error, ("raise", "skip")),
            "trace": _checks.flag("trace", trace),
            **_options.pipeline(pipeline),
            **_options.indices(indices),
            **_options.weights(weights, self._dataset),
        }
        source = copy.copy(self._dataset)
        self._engine = Engine(source, options, self._placement(source, loading=False))

    @property
    def dataset(self) -> Dataset:
        """The whole dataset, whatever is selected from it."""
        return self._dataset

    @property
    def batch_size(self) -> int:
        return self._batch_size

    @property
    def epoch(self) -> int:
        """The epoch of the pass that is under way or comes next, from 0."""
        return self._engine.epoch()

    @property
    def sampler(self) -> "Sampler":
        """For code that calls `loader.sampler.set_epoch(n)`."""
        return Sampler(self)

    def __len__(self) -> int:
        """The steps that each rank takes in a whole epoch."""
        return self._engine.steps(self._placement(self._engine.dataset, loading=False))

    def __iter__(self) -> Iterator[Any]:
        """A pass, which starts at its first `next()` and gives up any earlier one."""
        return Batches(self)

    def set_epoch(self, epoch: int) -> None:
        """Goes to the start of an epoch, but keeps a position that was just restored in it."""
        self._engine.move(_native.loader_set_epoch, _checks.integer("epoch", epoch, 0, UINT64_MAX))

    def set_pipeline(self, pipeline: Pipeline) -> None:
        """Replaces the pipeline from the next pass on."""
        self._engine.change(_native.loader_set_pipeline, _options.pipeline(pipeline))

    def set_indices(self, indices: ArrayLike | None) -> None:
        """Replaces the subset from the next pass on. Every rank must make the same call."""
        self._engine.change(_native.loader_set_indices, _options.indices(indices))

    def set_weights(self, weights: Weights) -> None:
        """Replaces the weights from the next pass on. Every rank must make the same call."""
        self._engine.change(_native.loader_set_weights, _options.weights(weights, self._dataset))

    def state_dict(self) -> dict[str, int | str]:
        """The position after the batches delivered so far. It is the same on all ranks."""
        words = (word.partition("=") for word in self._engine.position.split())
        # JSON's readers round numbers with more digits, so those stay text.
        return {
            name: int(value) if re.fullmatch("0|[1-9][0-9]{0,14}", value) else value
            for name, _, value in words
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Makes the next pass go on from a saved position, with any batch size and world size."""
        if not isinstance(state_dict, Mapping):
            raise _checks.wrong_type("the state", "a dict from state_dict()", state_dict)
        words = [f"{name}={value}" for name, value in state_dict.items()]
        if not words or not all(re.fullmatch("[!-~]+", word) for word in words):
            raise _checks.wrong_type("the state", "a dict from state_dict()", state_dict)
        self._engine.move(_native.loader_restore, " ".join(words))

    def stats(self) -> dict[str, Any]:
        """Totals so far, which tell whether the model waits for data, and for which stage.

        "wait_fraction" is the share of the time that the loop spent getting batches. If that is
        small, "bottleneck" is "model"; else "read", "decode", "transform" or "user_transform".
        It is "gpu" if the loop mostly waited for the GPU, whose work includes the model's.
        """
        stats = self._engine.stats()
        stats["user_transform_seconds"] = self._transform_seconds
        elapsed = stats["elapsed_seconds"]
        waited = stats["wait_seconds"] + self._transform_seconds
        stats["samples_per_second"] = stats["samples"] / elapsed if elapsed else 0.0
        stats["wait_fraction"] = min(waited / elapsed, 1.0) if elapsed else 0.0
        if stats["wait_fraction"] < _NOTICEABLE_WAIT:
            stats["bottleneck"] = "model"
        elif self._transform_seconds > stats["wait_seconds"]:
            stats["bottleneck"] = "user_transform"
        elif 2 * stats["gpu_wait_seconds"] > stats["wait_seconds"]:
            stats["bottleneck"] = "gpu"
        else:
            stages = ("read", "decode", "transform")
            stats["bottleneck"] = max(stages, key=lambda stage: stats[f"{stage}_seconds"])
        return stats

    def write_trace(self, path: Path, *, overwrite: bool = False, **others: object) -> None:
        """With trace=True, writes what each thread did when, as JSON that Perfetto opens."""
        _checks.no_other_keywords(self.write_trace, others, {"force": "use overwrite=True"})
        self._engine.write_trace(_checks.path("path", path), _checks.flag("overwrite", overwrite))

    def close(self) -> None:
        """Ends the threads and lets go of the files. Batches that are held stay valid."""
        self._engine.close()
        if self._owns_dataset:
            self._dataset.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self: _Self) -> _Self:
        """Another loader at the same position, since two cannot share one."""
        return copy.deepcopy(self, {id(self._transform): self._transform})

    def __repr__(self) -> str:
        name = self._dataset._name()
        return f"<dlpk loader of {name!r} in batches of {self._batch_size}>"

    def _placement(self, dataset: Dataset, loading: bool) -> Placement:
        """Who this process is. Unless it is `loading` now, that may be a guess."""
        if self._rank is None and self._world_size > 1:
            raise ArgumentError(
                f"world_size is {self._world_size}, so give this process's rank too"
            )
        if self._gpu is None and self._world_size > 1 and _native.gpu_count() > 1:
            raise ArgumentError(
                "with device='cuda' every rank would use GPU 0; name this one's, as in 'cuda:1'"
            )
        return Placement(self._rank or 0, self._world_size or 1, self._threads, self._gpu or 0)

    def _stream_on(self, gpu: int) -> int:
        """That of the batch's user. A framework names its own when it takes an array."""
        return 0

    def _check_dtype(self, name: str) -> None:
        if self._gpu == CPU:
            _arrays.numpy_dtype(name)

    def _tensor(self, numbers: "_native.Numbers") -> Any:
        if numbers[-1] != CPU:
            return DeviceArray(numbers)
        return _borrow(numbers)

    def _rows(self, content: list[Any]) -> list[Any]:
        return list(map(self._tensor, content)) if isinstance(content[0], tuple) else content

    def _deliver(self, tensors: "_native.Batch") -> Any:
        batch: dict[str, Any] = {}
        for name, view, content in tensors:
            value = self._tensor(content) if isinstance(content, tuple) else self._rows(content)
            if view < 0:
                batch[name] = value
            else:
                batch.setdefault(name, []).append(value)
        result = batch if self._transform is None else self._transformed(self._transform, batch)
        return tuple(result.values()) if self._as_tuple and isinstance(result, Mapping) else result

    def _transformed(
        self, transform: Callable[[dict[str, Any]], Any], batch: dict[str, Any]
    ) -> Any:
        started = time.perf_counter()
        try:
            result = transform(batch)
        except StopIteration as error:
            # Let through, it would end the epoch early without a word.
            raise ArgumentError("transform raised StopIteration; make it return a batch") from error
        finally:
            self._transform_seconds += time.perf_counter() - started
        if result is None:
            raise ArgumentError("transform returned None; make it return the batch")
        return result


class Batches:
    """One pass. Unlike a generator it survives an error, and threads may share it."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._pass = Pass()

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Any:
        self._loader._engine.dataset._warn_of_cache()
        tensors = self._loader._engine.take(self._pass, self._locate, self._loader._stream_on)
        if tensors is None:
            raise StopIteration
        return self._loader._deliver(tensors)

    def _locate(self) -> Placement:
        return self._loader._placement(self._loader._engine.dataset, loading=True)


class Sampler:
    """Stands in for torch's DistributedSampler."""

    def __init__(self, loader: Loader) -> None:
        self.set_epoch = loader.set_epoch


class _Memory:
    """Shows a tensor to NumPy, and keeps it for as long as any array refers to it."""

    __slots__ = ("__array_interface__", "handle")
    __array_interface__: dict[str, object]
    handle: object


def _borrow(numbers: "_native.Numbers") -> _arrays.Array:
    """An array in the loader's own memory."""
    memory = _Memory()
    memory.handle, address, dtype_name, shape, strides, _, _ = numbers
    dtype = _arrays.numpy_dtype(dtype_name)
    memory.__array_interface__ = {
        "version": 3,
        "data": (address, False),
        "typestr": dtype.str,
        "shape": shape,
        "strides": strides,
    }
    array = np.asarray(memory)
    # The interface has no code for bfloat16.
    return array if array.dtype == dtype else array.view(dtype)
