"""`dlpack build` on folders of masks, with Pillow as the oracle."""

import io

import numpy as np
import pytest
from PIL import Image
from support.annotating import Packer, coco_files, png, small_coco
from support.packing import picture, pictures, tar_bytes, zip_bytes

VALUES = np.random.default_rng(0).integers(0, 256, (16, 24), np.uint8)


@pytest.fixture
def pack(dlpack, tmp_path):
    return Packer(dlpack, tmp_path)


def masks(*names):
    """Each is filled with its position."""
    return {name: png(np.full((16, 24), n, np.uint8)) for n, name in enumerate(names)}


def pairs(packed):
    return {key: sample["mask"] and sample["mask"][0][0] for key, sample in packed.samples.items()}


def test_the_sample_of_coco_masks_equals_pillow(pack, data):
    packed = pack(data / "masks")
    assert (packed.fields, len(packed.samples)) == (["image", "mask"], 10)
    for key, sample in packed.samples.items():
        file = data / "masks" / key.replace("images", "masks").replace(".jpg", ".png")
        assert np.array_equal(sample["mask"], Image.open(file))
    values = np.concatenate([np.ravel(mask) for mask in packed.column("mask")])
    assert (len(np.unique(values)), values.max(), (values == 0).sum()) == (47, 200, 61_890)


def test_a_palette_from_voc_gives_its_indices(pack, data):
    voc = data / "voc2012"
    packed = pack(voc / "JPEGImages", "--masks", voc / "SegmentationClass", "--missing", "skip")
    counts = dict(zip(*np.unique(packed.column("mask"), return_counts=True), strict=True))
    assert counts == {0: 72_224, 9: 78_930, 12: 27_632, 255: 8_714}


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        (png(VALUES), VALUES),
        (png(VALUES, "P", transparency=0), VALUES),
        (png(VALUES % 4, "P", bits=2), VALUES % 4),
        (png(VALUES > 99), VALUES > 99),
        (png(VALUES.astype(np.uint16) * 250), VALUES.astype(np.uint16) * 250),
        (png(np.dstack([VALUES] * 3)), VALUES),
        (png(np.dstack([VALUES] * 3 + [VALUES | 255])), VALUES),
    ],
    ids=["grey", "palette", "2 bits", "1 bit", "16 bits", "grey as RGB", "grey as RGBA"],
)
def test_values_are_kept_as_they_are(pack, file, expected):
    files = {**pictures("images/a.jpg", "images/b.jpg"), "masks/b.png": png(VALUES)}
    packed = pack({**files, "masks/a.png": file})
    assert np.array_equal(packed.column("mask"), [expected, VALUES])


@pytest.mark.parametrize(
    ("name", "file", "cause"),
    [
        ("a.png", picture(kind="PNG"), "a.png: it holds colours"),
        ("a.png", png(np.dstack([VALUES, VALUES])), "a.png: parts of it are transparent"),
        ("a.png", png(VALUES)[:200], "a.png: the PNG is damaged"),
        ("a.png", png(VALUES[:8]), "the image is 24x16, but its mask is 24x8"),
        ("a.png", png(VALUES.T), "the image is 24x16, but its mask is 16x24"),
        ("a.jpg", picture(), "a.jpg: it is no PNG"),
    ],
    ids=["colours", "alpha", "cut", "size", "transposed", "JPEG"],
)
def test_a_bad_mask_is_named(pack, name, file, cause):
    files = {**pictures("images/a.jpg", "images/b.jpg"), **masks("masks/b.png")}
    files[f"masks/{name}"] = file
    assert cause in pack.refusal(files)
    assert list(pack(files, "--on-error", "skip").samples) == ["images/b.jpg"]


@pytest.mark.parametrize(
    ("images", "names", "options"),
    [
        (["images/1.jpg", "images/11.jpg"], ["masks/1_mask.png", "masks/11_mask.png"], []),
        (["images/1.jpg", "images/2.jpg"], ["masks/1.jpg.png", "masks/2.jpg.png"], []),
        (["img/1_sat.jpg", "img/2_sat.jpg"], ["mask/1_gt.png", "mask/2_gt.png"], []),
        (["images/x/1.jpg", "images/y/1.jpg"], ["masks/x/1.png", "masks/y/1.png"], []),
        (["photos/1.jpg", "photos/2.jpg"], ["truth/1.png", "truth/2.png"], ["--masks", "truth"]),
        (["1.jpg", "2.jpg"], ["1_mask.png", "2_mask.png"], ["--masks", "."]),
    ],
)
def test_masks_are_matched_by_stem(pack, images, names, options):
    packed = pack({**pictures(*images), **masks(*names)}, *options)
    assert (packed.fields, pairs(packed)) == (["image", "mask"], {images[0]: 0, images[1]: 1})


def test_masks_join_any_source(pack):
    packed = pack({**coco_files(small_coco()), **masks("m/b.png", "m/a.png")}, "--masks", "m")
    assert "boxes" in packed.fields and pairs(packed) == {"images/a.jpg": 1, "images/b.jpg": 0}
    files = {**pictures("cat/1.jpg", "dog/2.jpg"), **masks("m/1.png", "m/2.png")}
    packed = pack(files, "--masks", "m")
    assert packed.classes == [("cat", 0), ("dog", 1)]
    assert pairs(packed) == {"cat/1.jpg": 0, "dog/2.jpg": 1}
    said = pack.refusal({**files, "dog/1.jpg": picture()}, "--masks", "m")
    assert "would be the mask of both cat/1.jpg and dog/1.jpg" in said


@pytest.mark.parametrize("wrap", [zip_bytes, tar_bytes])
@pytest.mark.parametrize("options", [[], ["--masks", "masks"]])
def test_masks_are_read_inside_an_archive(pack, tmp_path, wrap, options):
    archive = tmp_path / "archive"
    archive.write_bytes(wrap({**pictures("set/images/a.jpg"), "set/masks/a.png": png(VALUES)}))
    assert pack(archive, *options).samples["images/a.jpg"]["mask"] == VALUES.tolist()


def test_missing_and_spare_masks(pack):
    files = {**pictures("images/a.jpg", "images/b.jpg"), **masks("masks/z.png", "masks/a.png")}
    assert "b.jpg has no mask" in pack.refusal(files)
    packed = pack(files, "--missing", "skip")
    assert pairs(packed) == {"images/a.jpg": 1}
    assert "no mask    1 image, left out" in packed.said and "no image   1 mask" in packed.said
    assert pairs(pack(files, "--missing", "empty")) == {"images/a.jpg": 1, "images/b.jpg": None}


@pytest.mark.parametrize("layout", ["{kind}/{split}/1", "{split}/{kind}/1"])
def test_splits_must_be_chosen(pack, layout):
    def names(kind, extension):
        return [layout.format(kind=kind, split=split) + extension for split in ("train", "val")]

    files = {**pictures(*names("images", ".jpg")), **masks(*names("masks", ".png"))}
    assert "--split train or --split val" in pack.refusal(files)
    assert pairs(pack(files, "--split", "val")) == {names("images", ".jpg")[1]: 1}


def test_the_summary_tells_the_values(pack):
    def summary(values):
        return pack({"images/a.jpg": picture(), "masks/a.png": png(values)}).said

    assert "masks      1, with values up to 20\n" in summary(VALUES % 21)
    assert "remap({0: 0, 255: 1})" in summary(VALUES % 2 * 255)


def test_masks_given_as_labels_are_refused(pack):
    files = {**pictures("photos/a.jpg"), **masks("truth/a.png")}
    assert "PNG masks with --masks" in pack.refusal(files, "--labels", "truth")


def test_a_class_called_mask_stays_a_class(pack):
    assert pack(pictures("mask/1.jpg", "no_mask/1.jpg")).fields == ["image", "label"]


def test_a_mask_follows_its_own_orientation(pack):
    exif = Image.Exif()
    exif[0x0112] = 3
    files = {"images/a.jpg": picture(orientation=3), "masks/a.png": png(VALUES, exif=exif)}
    assert Image.open(io.BytesIO(files["masks/a.png"])).getexif()[0x0112] == 3
    assert pack(files).column("mask") == [VALUES[::-1, ::-1].tolist()]
    assert pack(files, "--exif", "ignore").column("mask") == [VALUES.tolist()]
