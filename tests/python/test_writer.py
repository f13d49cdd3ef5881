import _thread
import functools
import io
import operator
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from PIL import Image

import dlpk
from dlpk import _native

CLASSES = ["cat", "dog", "fox"]
PIXELS = np.random.default_rng(0).integers(0, 256, (5, 7, 3), np.uint8)
GRID = np.arange(24).reshape(4, 6)


def f32(rows):
    return np.array(rows, np.float32)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "out.dlpk"


def round_trip(path, kind, value):
    with dlpk.Writer(path, {"value": kind}, CLASSES) as writer:
        writer.add(value=value)
    return dlpk.open(path)[0]["value"]


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, list):
        for got_member, want_member in zip(got, want, strict=True):
            assert_same(got_member, want_member)
    else:
        np.testing.assert_array_equal(got, want, strict=True)


KINDS = [
    ("class", 2, 2),
    ("class", "dog", 1),
    ("class", np.uint8(1), 1),
    ("class", 1.0, 1),
    ("classes", ["fox", 0], np.array([2, 0])),
    ("classes", np.array(["dog"]), np.array([1])),
    ("classes", [], np.zeros(0, np.int64)),
    ("list<classes>", [["cat"], []], [np.array([0]), np.zeros(0, np.int64)]),
    ("int", -(2**63), -(2**63)),
    ("float", 0.1, 0.1),
    ("float", float("nan"), float("nan")),
    ("bool", np.True_, True),
    ("uint64", 2**64 - 1, np.uint64(2**64 - 1)),
    ("uint64[2]", [2**64 - 1, 1], np.array([2**64 - 1, 1], np.uint64)),
    ("float32", 0.1, np.float32(0.1)),
    ("text", "ä\0☃", "ä\0☃"),
    ("text", "", ""),
    ("texts", ("ab", "", "ç"), ["ab", "", "ç"]),
    ("texts", [], []),
    ("list<texts>", [["a"], [], ["b", "cd"]], [["a"], [], ["b", "cd"]]),
    ("bytes", bytearray(b"\0\xff"), b"\0\xff"),
    ("list<bytes>", [b"a", memoryview(b"b-c")[::2]], [b"a", b"bc"]),
    ("boxes", [[1, 2, 3.5, 4]], f32([[1, 2, 3.5, 4]])),
    ("boxes", [], np.zeros((0, 4), np.float32)),
    ("keypoints[2]", [[[1, 2, 2], [3, 4, 0]]], f32([[[1, 2, 2], [3, 4, 0]]])),
    ("keypoints[2]", [[1, 2, 2, 3, 4, 0]], f32([[[1, 2, 2], [3, 4, 0]]])),
    ("mask", GRID.T, GRID.T.astype(np.uint8)),
    ("mask", Image.fromarray(np.uint8(GRID)).convert("P"), np.uint8(GRID)),
    ("mask<uint16>", GRID * 1000, np.uint16(GRID * 1000)),
    ("mask<int32>", -GRID, np.int32(-GRID)),
    ("polygons", [[[[0, 0], [4, 0], [4, 3]]], []], [[f32([[0, 0], [4, 0], [4, 3]])], []]),
    ("polygons", [[[0, 0, 4, 0], [1, 2]]], [[f32([[0, 0], [4, 0]]), f32([[1, 2]])]]),
    ("polygons", [], []),
    ("run_lengths", [[3, 21], [24]], [np.uint32([3, 21]), np.uint32([24])]),
    ("float32[4,?]", GRID[:, ::2], f32(GRID[:, ::2])),
    ("float32[4,?]", np.zeros((4, 0)), np.zeros((4, 0), np.float32)),
    ("int32[4,6]", GRID.astype(">i4"), np.int32(GRID)),
    ("list<int16[?]>", GRID, np.int16(GRID)),
    ("list<list<int8[?]>>", [GRID[:1], []], [np.int8(GRID[:1]), np.zeros((0, 6), np.int8)]),
    ("bfloat16[2]", [1.5, -3], np.array([1.5, -3], ml_dtypes.bfloat16)),
    *[
        (f"{name}[2]", [0, 1], np.array([0, 1], name))
        for name in ("bool", "uint8", "int8", "uint16", "int16", "uint32", "int64", "float16")
    ],
    *[(f"{kind}?", None, None) for kind in ("image", "class", "text", "boxes", "mask", "polygons")],
]


@pytest.mark.parametrize(("kind", "given", "want"), KINDS, ids=[row[0] for row in KINDS])
def test_every_kind_of_field_comes_back(path, tmp_path, kind, given, want):
    got = round_trip(path, kind, given)
    assert_same(got, want)
    assert_same(round_trip(tmp_path / "again.dlpk", dlpk.open(path).fields["value"], got), want)


def test_an_image_may_be_a_file_a_path_an_array_or_from_pillow(path, tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    file = (tmp_path / "a.png").read_bytes()
    forms = [
        *(file, bytearray(file), tmp_path / "a.png", str(tmp_path / "a.png")),
        *(PIXELS, np.asfortranarray(PIXELS), PIXELS.tolist()),
        *(Image.open(io.BytesIO(file)), Image.fromarray(PIXELS).convert("RGBA")),
    ]
    with dlpk.Writer(path, {"image": "image"}) as writer:
        for form in forms:
            writer.add(image=form)
        writer.add(image=PIXELS[:, :, 0])
        writer.add(image=PIXELS[:, :, :1])
    dataset = dlpk.open(path)
    want = [PIXELS] * len(forms) + [PIXELS[:, :, [0, 0, 0]]] * 2
    assert_same([sample["image"] for sample in dataset], want)
    assert dataset.image_bytes(2) == file
    with pytest.raises(dlpk.Error, match="stored as pixels"):
        dataset.image_bytes(4)


REFUSED = [
    ("class", 1.5, "1.5, which does not fit"),
    ("class", "dgo", "did you mean 'dog'"),
    ("class", 3, "no class 3"),
    ("class", [1], "a single number"),
    ("class", None, "'class\\?'"),
    ("int", 2**63, "does not fit int64"),
    ("int", 2**70, "64 bits"),
    ("int", float("nan"), "does not fit"),
    ("int", "3", "numbers"),
    ("int64[2]", [2**53 + 1, 1.0], "does not fit"),
    ("uint8", -1, "does not fit"),
    ("bool", 2, "does not fit"),
    ("float16", 1e6, "does not fit"),
    ("float", 1j, "numbers"),
    ("text", b"a", "a string"),
    ("text", "\ud800", "surrogate"),
    ("texts", "abc", "lists"),
    ("bytes", 5, "bytes"),
    ("boxes", [1, 2, 3, 4], r"needs the shape \(any, 4\)"),
    ("boxes", [[1, 2, 3, 4], [1]], "one length"),
    ("boxes", [[1, 2, 3, np.inf]], "infinite"),
    ("mask", GRID * 100, "300, which does not fit uint8"),
    ("list<list<int8[?]>>", [[[1]], [[1, 2]]], "mixes the shapes"),
    ("image", PIXELS / 255, "float64 pixels"),
    ("image", PIXELS.transpose(2, 0, 1), r"\(height, width, 3\)"),
    ("image", np.int16(PIXELS) - 128, "does not fit uint8"),
    ("image", Image.new("I;16", (2, 2)), "8 bits"),
    ("image", b"no image at all", "sample 0"),
    ("image", "absent.jpg", "cannot read 'absent.jpg'"),
]


@pytest.mark.parametrize(("kind", "value", "words"), REFUSED, ids=[row[0] for row in REFUSED])
def test_a_value_that_does_not_fit_is_refused_and_nothing_is_left(path, kind, value, words):
    with pytest.raises(dlpk.Error, match=words):
        round_trip(path, kind, value)
    assert list(path.parent.iterdir()) == []


def test_a_refused_sample_leaves_the_writer_working(path):
    with dlpk.Writer(path, {"label": "class", "note": "text?"}, CLASSES) as writer:
        for wrong in [{"label": 7}, {"label": 0, "notes": "a"}, {"label": 0, "key": 1}, {}, 3]:
            with pytest.raises(dlpk.Error):
                writer.add(wrong)
        writer.add({"label": 1})
        writer.add({"label": 2}, key="\udcff.jpg", note="b")
    assert list(dlpk.open(path)) == [
        {"key": "0", "label": 1, "note": None},
        {"key": "\udcff.jpg", "label": 2, "note": "b"},
    ]
    with pytest.raises(dlpk.StateError, match="closed"):
        writer.add(label=0)


def test_class_ids_groups_and_metadata_are_kept(path):
    fields = {"boxes": "boxes", "score": "list<float32>"}
    options = {"class_ids": [1, 5, 90], "groups": {"score": "objects"}, "metadata": {"by": "ü"}}
    with dlpk.Writer(path, fields, CLASSES, **options) as writer:
        writer.add(boxes=[[0, 0, 1, 1]], score=[0.5])
        with pytest.raises(dlpk.ContentError, match="row for every object"):
            writer.add(boxes=[], score=[0.5])
    dataset = dlpk.open(path)
    assert (dataset.metadata("by"), dataset.metadata("absent")) == ("ü", None)
    assert dataset.class_ids == [1, 5, 90]
    assert dataset.groups == {"boxes": "objects", "score": "objects"}


def test_images_can_be_shrunk_and_encoded(path, picture):
    with dlpk.Writer(path, {"image": "image"}, encode="webp", max_side=16) as writer:
        writer.add(image=picture(0))
    stored = Image.open(io.BytesIO(dlpk.open(path).image_bytes(0)))
    assert (stored.format, stored.size) == ("WEBP", (16, 12))


def test_an_existing_pack_is_replaced_only_on_request_and_on_success(path):
    round_trip(path, "int", 1)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        dlpk.Writer(path, {"value": "int"})
    with pytest.raises(KeyError), dlpk.Writer(path, {"value": "int"}, overwrite=True) as writer:
        writer.add(value=2)
        raise KeyError
    assert dlpk.open(path)[0]["value"] == 1
    assert list(path.parent.iterdir()) == [path]


def test_a_writer_that_is_never_closed_warns(path):
    with pytest.warns(RuntimeWarning, match="never closed"):
        dlpk.Writer(path, {"value": "int"}).add(value=1)
    assert list(path.parent.iterdir()) == []


def test_a_forked_child_cannot_spoil_its_parents_pack(path, run):
    source = """
        import os, sys, dlpk

        with dlpk.Writer(sys.argv[1], {"value": "int"}) as writer:
            writer.add(value=1)
            if os.fork() == 0:
                try:
                    writer.add(value=2)
                except dlpk.StateError as error:
                    print(error)
                sys.exit()
            os.wait()
            writer.add(value=3)
    """
    assert "its own file" in run(source, path)
    assert [sample["value"] for sample in dlpk.open(path)] == [1, 3]


def test_threads_share_a_writer_but_processes_do_not(path):
    with dlpk.Writer(path, {"value": "int"}) as writer, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: writer.add(value=number), range(300)))
        with pytest.raises(dlpk.Error, match="its own file"):
            pickle.dumps(writer)
    assert sorted(sample["value"] for sample in dlpk.open(path)) == list(range(300))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"fields": None}, "a dict like"),
        ({"fields": {"a": "imgae"}}, "did you mean 'image'"),
        ({"fields": {"a": int}}, "must be a string"),
        ({"fields": {"key": "text"}}, "key"),
        ({"classes": "abc"}, "list of strings"),
        ({"classes": {"a", "b"}}, "list of strings"),
        ({"classes": ["a"], "class_ids": [1, 2]}, "each of the 1 classes"),
        ({"groups": {"b": "objects"}}, "not among the fields"),
        ({"metadata": {"year": 2000}}, "must be a string"),
        ({"encode": "png"}, "'keep', 'baseline'"),
        ({"quality": 101}, "at most 100"),
        ({"overwite": True}, "did you mean 'overwrite'"),
    ],
)
def test_a_wrong_argument_says_what_to_change(path, arguments, words):
    with pytest.raises(dlpk.ArgumentError, match=words):
        dlpk.Writer(path, **{"fields": {"a": "int"}, **arguments})


@pytest.fixture
def signalled_writer(path, monkeypatch):
    """Its `close` enters the library with a SIGINT waiting, as no Python code runs between."""
    real = _native.writer_finish

    def finish(handle):
        calls = [_thread.interrupt_main, functools.partial(real, handle)]
        list(map(operator.methodcaller("__call__"), calls))

    monkeypatch.setattr(_native, "writer_finish", finish)
    writer = dlpk.Writer(path, {"n": "int64"})
    writer.add(n=7)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield writer
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_gives_up_a_close(signalled_writer, path):
    with pytest.raises(KeyboardInterrupt):
        signalled_writer.close()
    assert list(path.parent.iterdir()) == []


def test_a_handler_that_runs_during_a_close_cannot_disturb_it(signalled_writer, path):
    was_written = []

    def handler(*_):
        was_written.append(path.exists())
        signalled_writer.close()
        with pytest.raises(dlpk.StateError):
            signalled_writer.add(n=8)

    signal.signal(signal.SIGINT, handler)
    signalled_writer.close()
    assert was_written == [False] and [sample["n"] for sample in dlpk.open(path)] == [7]


def test_class_names_that_are_not_utf8_keep_their_bytes(path):
    names = [b"caf\xe9".decode(errors="surrogateescape"), "café"]
    with dlpk.Writer(path, {"label": "class"}, names) as writer:
        writer.add(label=names[0])
    assert b"caf\xe9\0" in path.read_bytes()
    assert dlpk.open(path).classes == names
