"""Batches on a GPU, for any framework. Each test is a program, as it must choose its driver."""

import textwrap
from pathlib import Path

import numpy as np
import pytest

import dlpk
from dlpk import _native

PRELUDE = f"""
import ctypes, gc, os, pickle, sys, warnings
sys.path.append({str(Path(__file__).resolve().parents[1])!r})
import numpy as np, dlpk
from support.gpus import Trainer

PACK = sys.argv[1]

def raises(kind, words, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {{kind.__name__}} with {{words!r}}")

def fields_of(capsule):
    '''The address and the device of an unversioned capsule.'''
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    tensor = pointer(capsule, b"dltensor")
    device = (ctypes.c_int32 * 2).from_address(tensor + 8)
    return ctypes.c_uint64.from_address(tensor).value, tuple(device)
"""


@pytest.fixture
def check(run, pack):
    return lambda source, env: run(PRELUDE + textwrap.dedent(source), pack, env=env)


@pytest.mark.gpu_kernels
def test_batches_equal_those_of_the_cpu(check, gpu):
    source = """
        def same(got, want):
            if isinstance(want, list):
                assert len(got) == len(want)
                return all(map(same, got, want))
            if isinstance(want, str):
                return got == want
            assert (got.shape, got.ndim, len(got)) == (want.shape, want.ndim, len(want))
            assert (got.dtype, got.device) == (want.dtype.name, "cuda:0")
            copy = got.numpy()
            return copy.dtype == want.dtype and np.array_equal(copy, want)

        for options in [
            {"pipeline": "random_resized_crop(9) | hflip | normalize | mixup(1)"},
            {"pipeline": "to_float", "dtype": "float16", "layout": "channels_last"},
            {"pipeline": ["resize(8)", "random_crop(5)"], "fields": ["key", "image"]},
            {"pipeline": "random_resize(6, 20)", "collate": "list"},
            {"pipeline": "random_resize(6, 20)", "collate": "pad", "decode": "cpu"},
        ]:
            on_gpu = dlpk.Loader(PACK, 40, shuffle=True, device="cuda", **options)
            held = list(on_gpu)
            assert (on_gpu.stats()["decoded_on_cpu"] > 0) == ("decode" in options)
            assert on_gpu.stats()["bytes_uploaded"] > 0
            on_gpu.close()
            for got, want in zip(held, dlpk.Loader(PACK, 40, shuffle=True, **options), strict=True):
                assert list(got) == list(want)
                assert all(same(got[name], want[name]) for name in want), options
    """
    check(source, gpu.env(schedule="random"))


@pytest.mark.parametrize("schedule", ["late", "early"])
def test_a_consumers_stream_waits_for_the_batch_and_its_reuse_for_the_stream(check, gpu, schedule):
    source = """
        trainer, reads = Trainer(), []
        options = {"pipeline": "random_resized_crop(8)", "fields": ["image"], "prefetch": 1}
        for batch in dlpk.Loader(PACK, 8, device="cuda", **options):
            capsule = batch["image"].__dlpack__(stream=trainer.stream)
            address, device = fields_of(capsule)
            assert device == batch["image"].__dlpack_device__() == (2, 0) and address % 256 == 0
            reads.append((address, trainer.read_later(address, len(batch["image"]) * 3 * 8 * 8)))
        assert len({address for address, _ in reads}) < len(reads), "no memory was used again"
        for (_, finish), want in zip(reads, dlpk.Loader(PACK, 8, **options), strict=True):
            assert finish() == want["image"].tobytes()
    """
    check(source, gpu.env(schedule=schedule))


def test_waiting_for_the_gpu_is_not_blamed_on_the_host(check, gpu):
    source = """
        for device in ("cpu", "cuda"):
            loader = dlpk.Loader(PACK, 50, device=device)
            list(loader)
            stats = loader.stats()
            assert (0 < stats["gpu_wait_seconds"] <= stats["wait_seconds"]) == (device == "cuda")
        for seconds, want in [(6, "gpu"), (4, "read")]:
            stats.update(elapsed_seconds=10, wait_seconds=9, read_seconds=1e9)
            loader._engine.stats = lambda: stats | {"gpu_wait_seconds": seconds}
            assert loader.stats()["bottleneck"] == want
    """
    check(source, gpu.env())


def test_what_an_array_refuses(check, gpu):
    source = """
        loader = dlpk.Loader(PACK, 4, device=0)
        image = next(iter(loader))["image"]
        assert repr(image) == "<dlpk.DeviceArray of shape (4, 3, 24, 32) and uint8 on cuda:0>"
        raises(TypeError, "from_dlpack", np.asarray, image)
        raises(TypeError, ".numpy()", pickle.dumps, image)
        raises(ValueError, "pass 1", image.__dlpack__, stream=0)
        raises(ValueError, "at least -1", image.__dlpack__, stream=-2)
        raises(BufferError, "cuda:0", image.__dlpack__, copy=True)
        raises(BufferError, "cuda:0", image.__dlpack__, dl_device=(2, 1))
        raises(BufferError, "cuda:0", image.__dlpack__, dl_device=(1, 0), copy=False)
        for stream in (None, -1, 1, 2):
            assert '"dltensor"' in repr(image.__dlpack__(stream=stream, max_version=(0, 8)))
        assert '"dltensor_versioned"' in repr(image.__dlpack__(max_version=(1, 2), copy=False))
        if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
            assert np.array_equal(np.from_dlpack(image, device="cpu"), image.numpy())
    """
    check(source, gpu.env())


def test_capsules_mark_a_copy_and_give_an_empty_array_no_address(check, gpu):
    source = """
        pointer = ctypes.pythonapi.PyCapsule_GetPointer
        pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]

        def flags(capsule):
            return ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + 24).value

        image = next(iter(dlpk.Loader(PACK, 4, device=0, decode="cpu")))["image"]
        assert flags(image.__dlpack__(max_version=(1, 0))) == 0
        if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
            assert flags(image.__dlpack__(max_version=(1, 0), dl_device=(1, 0))) == 2
        assert fields_of(dlpk._native.tensor_export(image._handle, 0, (4, 0), (1, 1), 0))[0] == 0
    """
    check(source, gpu.env())


def test_jax_is_told_that_its_stream_is_not_followed(check, gpu):
    source = """
        image = next(iter(dlpk.Loader(PACK, 4, device=0, decode="cpu")))["image"]
        for module, count in [("jax._src.dlpack", 1), ("jaxtyping", 0), ("torch.utils.dlpack", 0)]:
            with warnings.catch_warnings(record=True) as seen:
                warnings.simplefilter("default")
                scope = {"__name__": module, "image": image}
                exec("for _ in range(3): image.__dlpack__(stream=1)", scope)
            assert ["block_until_ready" in str(each.message) for each in seen] == [True] * count
    """
    check(source, gpu.env())


def test_a_rank_touches_its_own_gpu_only_and_a_pickle_goes_on_there(check, standin):
    source = """
        raises(ValueError, "'cuda:1'", dlpk.Loader, PACK, rank=1, world_size=2, device="cuda")
        loader = dlpk.Loader(PACK, 4, rank=1, world_size=2, device="cuda:1")
        assert next(iter(loader))["index"].numpy().tolist() == [1, 3, 5, 7]
        index = next(iter(pickle.loads(pickle.dumps(loader))))["index"]
        assert (index.device, index.numpy().tolist()) == ("cuda:1", [9, 11, 13, 15])
        assert Trainer(1).count("devices_used") == 0b10
        raises(dlpk.DeviceError, "2", dlpk.Loader, PACK, device="cuda:7")
    """
    check(source, standin.env())


def test_no_gpu_is_an_error_and_the_cpu_still_works(check, standin):
    source = """
        raises(dlpk.DeviceError, "GPU", dlpk.Loader, PACK, device="cuda")
        assert len(list(dlpk.Loader(PACK, 50))) == 3
    """
    check(source, standin.env(init_error=100))


@pytest.mark.gpu_kernels
def test_a_failed_self_check_warns_once_or_raises(check, standin):
    source = """
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            loader = dlpk.Loader(PACK, 60, device="cuda", fields=["index"])
            assert len([*loader, *loader]) == 4
        assert ["self-check" in str(each.message) for each in seen] == [True], seen
        assert seen[0].filename == __file__
        raises(dlpk.DeviceError, "self-check", dlpk.Loader, PACK, device="cuda", decode="gpu")
    """
    check(source, standin.env(corrupt="jpeg_idct"))


def test_a_forked_child_gets_an_error_and_leaves_the_parent_alone(check, gpu):
    source = """
        loader = dlpk.Loader(PACK, 4, device="cuda")
        batches = iter(loader)
        batch = next(batches)
        if os.fork() == 0:
            raises(dlpk.Error, "fork", next, batches)
            raises(dlpk.Error, "fork", batch["image"].numpy)
            del batch, batches, loader
            gc.collect()
            os._exit(0)
        assert os.wait()[1] == 0
        assert next(batches)["index"].numpy().tolist() == [4, 5, 6, 7]
    """
    check(source, gpu.env())


def test_a_frameworks_allocator_supplies_the_memory_and_its_own_error(check, gpu):
    source = """
        import weakref
        trainer, alive, full, once = Trainer(), weakref.WeakSet(), False, []

        class Storage:
            def __init__(self, size):
                if once:
                    raise once.pop()
                if full:
                    raise RuntimeError("the framework is out of memory")
                self.address = ctypes.c_uint64()
                trainer.call("cuMemAlloc_v2", ctypes.byref(self.address), size)
                alive.add(self)

            def data_ptr(self):
                return self.address.value

        class Loader(dlpk.Loader):
            def _placement(self, dataset, loading):
                return super()._placement(dataset, loading)._replace(allocate=Storage)

            def _stream_on(self, gpu):
                return trainer.stream

            def _tensor(self, numbers):
                storage, address, dtype, shape, *_ = numbers
                assert storage.data_ptr() == address
                return trainer.read(address, int(np.prod(shape)) * np.dtype(dtype).itemsize)

        loader = Loader(PACK, 16, device="cuda")
        for got, want in zip(loader, dlpk.Loader(PACK, 16), strict=True):
            assert got == {name: array.tobytes() for name, array in want.items()}

        # Working ahead can do without the memory, but must not swallow Ctrl-C.
        ahead = Loader(PACK, 8, device="cuda", fields=["index"])
        batches = iter(ahead)
        seen = [next(batches)]
        once.append(KeyboardInterrupt("now"))
        raises(KeyboardInterrupt, "now", next, batches)
        once.append(RuntimeError("a passing shortage"))
        seen += batches
        assert b"".join(batch["index"] for batch in seen) == np.arange(103).tobytes()
        ahead.close()

        for rows, count in [(8, 16), (128, 8), (300, 4)]:
            before = len(alive)
            with Loader(PACK, rows, device="cuda", epoch_size=9000, fields=["index"]) as ahead:
                next(iter(ahead))
                assert len(alive) - before == count, "batches made ahead"

        full = True
        raises(RuntimeError, "the framework", list, loader)
        full = False
        assert len(list(loader)) == 7
        loader.close()
        assert not alive
    """
    check(source, gpu.env())


class Lent:
    """Lends a batch's host memory by the code that lends a GPU's, so that NumPy can judge it."""

    def __init__(self, array, versioned):
        self.array, self.versioned = array, versioned

    def __dlpack__(self, **_):
        array = self.array
        handle = array.base.handle
        return _native.tensor_export(handle, 0, array.shape, array.strides, self.versioned)


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="NumPy is too old")
def test_numpy_reads_the_capsules_and_keeps_their_memory(pack, versioned):
    options = {"pipeline": "normalize", "dtype": "float16", "layout": "channels_last"}
    taken = [
        {name: np.from_dlpack(Lent(array, versioned)) for name, array in batch.items()}
        for batch in dlpk.Loader(pack, 8, prefetch=1, **options)
    ]
    for got, want in zip(taken, dlpk.Loader(pack, 8, **options), strict=True):
        for name, array in want.items():
            np.testing.assert_array_equal(got[name], array, strict=True)
            assert got[name].strides == array.strides
