import copy
import io
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

import dlpk


def write_numbers(path, numbers, **options):
    with dlpk.Writer(path, {"number": "int"}, **options) as writer:
        for number in numbers:
            writer.add(number=number)


def numbers_of(dataset):
    return [sample["number"] for sample in dataset]


def test_a_dataset_describes_itself(pack, labels):
    dataset = dlpk.open(pack)
    assert len(dataset) == len(labels)
    assert dataset.classes == ["cat", "dog", "fox"]
    assert dataset.class_ids == [0, 1, 2]
    assert dataset.fields == {"image": "image", "label": "class"}
    assert "103 samples" in repr(dataset)


def test_a_sample_has_its_key_its_pixels_and_its_file(pack, picture):
    dataset = dlpk.open(pack)
    sample = dataset[70]
    assert list(sample) == ["key", "image", "label"]
    assert (sample["key"], sample["label"]) == ("70.jpg", 1)
    np.testing.assert_array_equal(sample["image"], Image.open(io.BytesIO(picture(70))))
    assert sample["image"].flags.writeable
    assert dataset.image_bytes(70) == picture(70)


def test_read_takes_only_what_is_named(pack):
    dataset = dlpk.open(pack)
    assert dataset.read(0, ["label"]) == {"key": "0.jpg", "label": 0}
    assert dataset.read(0, channels=1)["image"].shape == (24, 32, 1)
    with pytest.raises(dlpk.Error, match="did you mean 'label'"):
        dataset.read(0, ["lable"])


def test_images_come_upright(tmp_path, picture):
    exif = Image.Exif()
    exif[0x0112] = 6
    file = picture(1, exif=exif)
    with dlpk.Writer(tmp_path / "a.dlpk", {"image": "image"}) as writer:
        writer.add(image=file)
        writer.add(image=Image.open(io.BytesIO(file)))
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    for sample in dlpk.open(tmp_path / "a.dlpk"):
        np.testing.assert_array_equal(sample["image"], upright)


@pytest.mark.parametrize("index", [102, -1, np.int32(-1), np.uint64(102), np.array(102)])
def test_any_kind_of_whole_number_is_an_index(pack, index):
    assert dlpk.open(pack)[index]["key"] == "102.jpg"


@pytest.mark.parametrize("index", [103, -104, 2**64, -(2**70)])
def test_an_index_out_of_range_is_an_index_error_too(pack, index):
    with pytest.raises(IndexError, match="the dataset has 103") as caught:
        dlpk.open(pack)[index]
    assert isinstance(caught.value, dlpk.Error)


@pytest.mark.parametrize("index", [1.0, "image", slice(2), True, None])
def test_other_indices_are_type_errors(pack, index):
    with pytest.raises(dlpk.ArgumentTypeError, match="whole number"):
        dlpk.open(pack)[index]


def test_a_list_a_folder_and_a_pattern_are_datasets(tmp_path):
    first, second = tmp_path / "a.dlpk", tmp_path / "b.dlpk"
    write_numbers(first, [1, 2])
    write_numbers(second, [3])
    assert numbers_of(dlpk.open([second, str(first)])) == [3, 1, 2]
    assert numbers_of(dlpk.open(bytes(tmp_path))) == [1, 2, 3]
    assert numbers_of(dlpk.open(f"{tmp_path}/*.dlpk", io="pread")) == [1, 2, 3]


def test_what_cannot_be_opened_raises_the_natural_error(tmp_path):
    (tmp_path / "text.dlpk").write_text("no pack " * 100)
    for path, kind in [
        (tmp_path / "absent.dlpk", FileNotFoundError),
        (tmp_path / "absent-*.dlpk", FileNotFoundError),
        (tmp_path / "text.dlpk", dlpk.CorruptError),
        ("", ValueError),
        ("a\0b", ValueError),
        ([], ValueError),
        (3, TypeError),
        ([None], TypeError),
    ]:
        with pytest.raises(kind) as caught:
            dlpk.open(path)
        assert isinstance(caught.value, dlpk.Error)
        assert type(pickle.loads(pickle.dumps(caught.value))) is type(caught.value)


def test_select_gives_the_numbers_that_pass(pack, labels):
    dataset = dlpk.open(pack)
    np.testing.assert_array_equal(dataset.select('label != "dog"'), np.flatnonzero(labels != 1))
    assert len(dataset.select("width > 1000")) == 0
    with pytest.raises(dlpk.Error, match="label"):
        dataset.select("lable == 1")


def test_a_closed_dataset_says_so_and_spoils_nothing_else(pack):
    with dlpk.open(pack) as dataset:
        twin, sample = copy.copy(dataset), dataset[0]
    with pytest.raises(dlpk.StateError, match="closed"):
        dataset[0]
    np.testing.assert_array_equal(twin[0]["image"], sample["image"])


def test_threads_share_a_dataset(pack, labels):
    dataset = dlpk.open(pack)
    with ThreadPoolExecutor(4) as pool:
        assert [s["label"] for s in pool.map(dataset.read, range(len(dataset)))] == list(labels)


@pytest.mark.parametrize("name", ["a.dlpk", "*.dlpk"])
def test_a_pickle_finds_its_files_from_another_folder(tmp_path, monkeypatch, name):
    folder = tmp_path / "run [1] {a,b}"
    folder.mkdir()
    monkeypatch.chdir(folder)
    write_numbers("a.dlpk", [4, 5])
    dataset = dlpk.open(name)
    monkeypatch.chdir(tmp_path)
    assert numbers_of(pickle.loads(pickle.dumps(dataset))) == [4, 5]


def test_a_pickle_takes_a_copy_but_refuses_changed_content(tmp_path):
    path = tmp_path / "a.dlpk"
    write_numbers(path, [4, 5])
    pickled = pickle.dumps(dlpk.open(path))
    shutil.move(shutil.copy(path, tmp_path / "copy"), path)
    assert numbers_of(pickle.loads(pickled)) == [4, 5]
    write_numbers(path, [4, 6], overwrite=True)
    with pytest.raises(dlpk.StateError, match="content has changed"):
        pickle.loads(pickled)


def test_a_mistyped_keyword_gets_a_suggestion(pack):
    with dlpk.open(pack) as dataset, dlpk.Loader(dataset, 2) as loader:
        for call, word in [
            (lambda: dlpk.open(pack, cachedir="a"), "cache_dir"),
            (lambda: dataset.read(0, chanels=1), "channels"),
            (lambda: loader.write_trace("a", overwite=True), "overwrite"),
        ]:
            with pytest.raises(TypeError, match=f"did you mean '{word}'"):
                call()


@pytest.mark.parametrize("io", ["mmap", "pread"])
def test_a_pack_that_is_copied_over_an_open_one_is_never_read_in_its_place(tmp_path, io):
    for label in range(2):
        with dlpk.Writer(tmp_path / f"{label}.dlpk", {"label": "class"}) as writer:
            writer.add(label=label)
    with dlpk.open(tmp_path / "0.dlpk", io=io) as dataset:
        assert dataset[0]["label"] == 0
        (tmp_path / "0.dlpk").write_bytes((tmp_path / "1.dlpk").read_bytes())
        with pytest.raises(dlpk.Error, match="written over" if io == "mmap" else "checksum"):
            dataset[0]


def test_a_pattern_for_folders_of_any_depth_is_refused(pack):
    with pytest.raises(dlpk.ArgumentError, match=r"\*\* is not supported"):
        dlpk.open(f"{pack.parents[1]}/**/{pack.name}")
