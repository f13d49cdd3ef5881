"""`dlpack preview`, on packs whose pictures are plain so that whatever is drawn stands out."""

import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import dlpk

GREY, GAP, CELL = 128, 8, 320


def write(path, fields, count=1, classes=("cat", "dog"), metadata=None, **values):
    image = np.full((80, 80, 3), GREY, np.uint8)
    fields = {"image": "image", **fields}
    with dlpk.Writer(path, fields=fields, classes=list(classes), metadata=metadata) as writer:
        for _ in range(count):
            writer.add(image=image, **values)
    return path


@pytest.fixture
def drawn(dlpack, tmp_path):
    """The first cell, which is four times the picture's size, and where it is not plain."""

    def draw(pack, pipeline="hflip(p=1)"):
        dlpack("preview", pack, "-o", tmp_path / "sheet.png", "--pipeline", pipeline)
        cell = np.asarray(Image.open(tmp_path / "sheet.png"))[GAP : GAP + CELL, GAP : GAP + CELL]
        return (cell != GREY).any(-1)

    return draw


def extent(marked):
    rows, columns = np.nonzero(marked)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize(
    "pipeline", ["hflip(p=1)", "hflip(p=1) | normalize | box_format(cxcywh, normalized=true)"]
)
def test_a_box_and_its_name_follow_the_pipeline(drawn, tmp_path, pipeline):
    fields = {"boxes": "boxes", "box_labels": "classes"}
    pack = write(tmp_path / "a.dlpk", fields, boxes=[[10, 20, 40, 60]], box_labels=["dog"])
    marked = drawn(pack, pipeline)
    assert extent(marked[80:]) == [160, 0, 280, 160]
    assert not marked[81:239, 161:279].any()
    assert extent(marked[:80])[:2] == [160, 68]


@pytest.mark.parametrize("name", ["mask", "instance_masks"])
def test_masks_are_tinted_but_background_and_void_are_not(drawn, tmp_path, name):
    mask = np.zeros((80, 80), np.uint8)
    mask[10:30, :20], mask[50:] = 1, 255
    marked = drawn(write(tmp_path / "a.dlpk", {name: "mask"}, **{name: mask}))
    assert extent(marked) == [240, 40, 320, 120] and marked.sum() == 80 * 80


@pytest.mark.parametrize(
    "name, kind, value",
    [
        ("instance_masks", "image", np.ones((80, 80, 3), np.uint8)),
        ("instance_masks", "class", 1),
        ("has_boxes", "class", 1),
        ("text", "list<float32>", [1.0]),
        ("regions", "boxes", [[1, 1, 8, 8]]),
    ],
)
def test_a_further_field_leaves_the_boxes_as_they_are(drawn, tmp_path, name, kind, value):
    fields = {"boxes": "boxes?", "polygons": "polygons?", name: kind}
    values = {"boxes": [[10, 20, 40, 60]], "polygons": [[]], name: value}
    assert extent(drawn(write(tmp_path / "a.dlpk", fields, **values))) == [160, 80, 280, 240]


def test_polygons_are_filled(drawn, tmp_path):
    fields = {"boxes": "boxes", "polygons": "polygons"}
    square = [20, 20, 40, 20, 40, 40, 20, 40]
    pack = write(tmp_path / "a.dlpk", fields, boxes=[[0, 0, 80, 80]], polygons=[[square]])
    assert extent(drawn(pack)[1:-1, 1:-1]) == [159, 79, 239, 159]


def test_bones_join_visible_keypoints_only(drawn, tmp_path):
    pack = write(
        tmp_path / "a.dlpk",
        {"keypoints": "keypoints[3]"},
        metadata={"skeleton": "0-1,1-2,7-0", "flip_pairs": ""},
        keypoints=[[[10, 40, 2], [30, 40, 2], [70, 70, 0]]],
    )
    marked = drawn(pack)
    assert extent(marked) == [198, 158, 283, 163] and marked[160, 200:280].all()


def test_a_mosaic_shows_objects_but_no_class_of_the_whole(drawn, tmp_path):
    fields = {"label": "class", "boxes": "boxes"}
    pack = write(tmp_path / "a.dlpk", fields, label=0, boxes=[[20, 20, 60, 60]])
    assert extent(drawn(pack, "mosaic(80, center=(1, 1))")) == [40, 40, 280, 280]


def test_count_filter_and_odd_class_names(dlpack, tmp_path):
    pack = write(tmp_path / "a.dlpk", {"label": "class"}, 9, ["猫\x1b\x7f" * 200], label=0)
    sheet = tmp_path / "sheet.png"
    assert "9 samples" in dlpack("preview", pack, "-o", sheet).stderr
    assert Image.open(sheet).width == GAP + 3 * (CELL + GAP)
    assert "2 samples" in dlpack("preview", pack, "-o", sheet, "--count", 2).stderr
    assert "4 samples" in dlpack("preview", pack, "-o", sheet, "--filter", "index < 4").stderr
    assert Image.open(sheet).info["Software"] == "dlpack preview"


def test_mistakes_leave_files_alone(dlpack, tmp_path):
    pack, photo = write(tmp_path / "a.dlpk", {}), tmp_path / "photo.png"
    Image.new("RGB", (50, 50)).save(photo)
    before = photo.read_bytes()
    assert "photo.png" in dlpack("preview", pack, "-o", photo, status=1).stderr
    said = dlpack("preview", pack, "-o", photo, "-f", "--pipeline", "normalise", status=2).stderr
    assert "normalize" in said
    dlpack("preview", pack, "-o", pack, "--force", status=2)
    dlpack("preview", pack, "-o", tmp_path / "b.png", "--filter", "index > 5", status=1)
    assert photo.read_bytes() == before
    assert sorted(os.listdir(tmp_path)) == ["a.dlpk", "photo.png"]


def test_the_example_pack_has_every_label(dlpack, tmp_path, monkeypatch):
    pack = tmp_path / "figures.dlpk"
    monkeypatch.setattr(sys, "argv", ["write_figures.py", str(pack), "--count", "3"])
    runpy.run_path(Path(__file__).parents[2] / "examples/write_figures.py", run_name="__main__")
    (batch,) = dlpk.Loader(pack, 3, pipeline="hflip(p=1)")
    assert batch["box_count"].tolist() == [3, 3, 3]
    assert (batch["keypoints"][..., 2] > 0).sum() == 3 * 7
    assert "3 samples" in dlpack("preview", pack, "-o", tmp_path / "sheet.png").stderr
