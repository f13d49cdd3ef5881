"""What becomes of boxes and keypoints, in cases that can be worked out by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.moving import blank

SQUARES = [[0, 0, 10, 10], [20, 20, 40, 40], [40, 40, 60, 60], [70, 70, 90, 90]]


def test_a_crop_drops_whole_rows_and_scales_areas(move):
    polygons = [[[x1, y1, x2, y1, x2, y2, x1, y2]] for x1, y1, x2, y2 in SQUARES]
    keypoints = [[[x2 - 1, y2 - 1, 2]] for _, _, x2, y2 in SQUARES]
    sample = blank(100, 100, boxes=SQUARES, polygons=polygons, keypoints=keypoints)
    objects = move("center_crop(40) | resize(120)", sample).objects
    assert objects.rows == [1, 2]  # The last one only touches the crop.
    assert objects.boxes.tolist() == [[0, 0, 30, 30], [30, 30, 90, 90]]
    assert objects.keypoints.tolist() == [[[27, 27, 2]], [[87, 87, 2]]]
    assert (
        objects.masks.sum((1, 2)).tolist() == (400 * objects.area_factors).tolist() == [900, 3600]
    )


def test_empty_boxes_are_dropped_and_others_are_clipped_to_the_image(move):
    boxes = [
        [5, 5, 5, 9],
        [9, 9, 5, 5],
        [-5e-7, 2, 30, 4],
        [20, 0, 25, 5],
        [-3e38, -3e38, 3e38, 3e38],
    ]
    for text in ["", "affine(degrees=(45, 45)) | pad(9)"]:
        assert move(text, blank(20, 10, boxes=boxes)).objects.rows == [2, 4]
    objects = move("", blank(20, 10, boxes=boxes)).objects
    assert objects.boxes.tolist() == [[0, 2, 20, 4], [0, 0, 20, 10]]
    assert objects.area_factors.tolist() == [1, 1]


@pytest.mark.parametrize("undo", ["pad(30)", "pad(30) | affine(degrees=(360, 360))"])
def test_what_a_crop_removed_stays_removed(move, undo):
    keypoints = [[[25, 35, 2], [35, 35, 1]]] * 4
    sample = blank(100, 100, boxes=SQUARES, keypoints=keypoints)
    objects = move(f"center_crop(40) | {undo}", sample).objects
    assert_allclose(objects.boxes, [[30, 30, 40, 40], [40, 40, 60, 60]])
    assert_allclose(objects.keypoints[0], [[25, 35, 0], [35, 35, 1]])


def test_keypoints_that_leave_keep_their_slots_and_are_not_clamped(move):
    sample = blank(100, 100, keypoints=[[[10, 50, 2], [0, 0, 0], [70, 30, 1], [50, 99, 1]]])
    keypoints = move("center_crop(40)", sample).objects.keypoints
    assert keypoints.tolist() == [[[-20, 20, 0], [0, 0, 0], [40, 0, 1], [20, 69, 0]]]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_only_an_odd_number_of_mirrors_swaps_left_and_right(move, orientation):
    keypoints = [[[5, 5, 1], [2, 3, 2], [0, 0, 0]]]
    sample = blank(20, 10, keypoints=keypoints, orientation=orientation)
    for text, want in {
        "": keypoints[0],
        "hflip(1)": [[15, 5, 1], [0, 0, 0], [18, 3, 2]],
        "vflip(1)": [[5, 5, 1], [0, 0, 0], [2, 7, 2]],
        "hflip(1) | vflip(1)": [[15, 5, 1], [18, 7, 2], [0, 0, 0]],
        "rotate90(1)": [[5, 15, 1], [3, 18, 2], [0, 0, 0]],
    }.items():
        assert move(text, sample, flip_pairs="1-2").objects.keypoints.tolist() == [want]


@pytest.mark.parametrize(
    "pairs", ["1", "1-", "1-3", "0-1,1-2", "0-1;", "a-b", "-1-2", "9" * 30 + "-1"]
)
def test_broken_flip_pairs_are_refused(move, pairs):
    with pytest.raises(ValueError, match="flip_pairs"):
        move("", blank(9, 9, keypoints=[[[1, 1, 1]] * 3]), flip_pairs=pairs)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("filter_boxes", [0, 1, 2, 3]),
        ("filter_boxes(min_size=20)", [1, 2, 3]),
        ("filter_boxes(20) | resize(50)", [1, 2, 3]),
        ("resize(50) | filter_boxes(20)", []),
        ("center_crop(40) | filter_boxes(min_visible=0.25)", [1, 2]),
        ("center_crop(40) | filter_boxes(min_visible=0.26)", [2]),
        ("filter_boxes(min_visible=1) | center_crop(40)", [1, 2]),
        ("filter_boxes(crowd=false)", [0, 1, 3]),
        ("filter_boxes(classes=dog)", [1]),
        ("filter_boxes(classes=['traffic light', 0]) | remap(offset=1)", [0, 2, 3]),
        ("filter_boxes(crowd=false) | filter_boxes(11) | filter_boxes(50, p=0)", [1, 3]),
    ],
)
def test_filter_boxes_judges_them_where_it_stands(move, text, rows):
    sample = blank(100, 100, boxes=SQUARES, classes=[0, 1, 2, 0], crowd=[0, 0, 1, 0])
    assert move(text, sample).objects.rows == rows


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("box_format", [10, 20, 50, 30]),
        ("box_format(xywh)", [10, 20, 40, 10]),
        ("box_format(BoundingBoxFormat.CXCYWH)", [30, 25, 40, 10]),
        ("box_format(normalized=true)", [0.1, 0.4, 0.5, 0.6]),
        ("box_format(cxcywh, true) | letterbox(200)", [0.3, 0.5, 0.4, 0.1]),
    ],
)
def test_box_format_describes_the_output(move, text, box):
    assert_allclose(move(text, blank(100, 50, boxes=[[10, 20, 50, 30]])).objects.boxes, [box], 1e-6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("filter_boxes(classes=(cat, dogs))", "position 28: filter_boxes: .* did you mean 'dog'"),
        ("filter_boxes(classes=4)", "from 0 to 3, so there is no 4"),
        ("filter_boxes(classes=())", "expected a class"),
        ("filter_boxes(classes=cat)", "no 'box_labels'"),
        ("remap(offset=1) | filter_boxes(classes=1)", "move it before remap"),
        ("filter_boxes | " * 4 + "filter_boxes", "at most 4"),
        ("box_format(xywh, p=0.5)", "same in every sample"),
        ("box_format | box_format(xywh)", "give it once"),
    ],
)
def test_mistakes_in_box_steps_are_explained(move, text, message):
    with pytest.raises(ValueError, match=message):
        move(text, blank(100, 100, boxes=SQUARES))


def test_erasing_and_colours_leave_labels_alone(move):
    sample = blank(100, 100, boxes=SQUARES, mask=np.ones((100, 100), np.uint8))
    moved = move("color_jitter(1) | erase(p=1, scale=(0.3, 0.3), value=9) | blur(3)", sample)
    assert moved.image.any()
    assert moved.objects.boxes.tolist() == SQUARES
    assert (moved.mask == 1).all()


def test_the_longest_pipeline_still_moves_labels(move):
    turns = " | ".join(["affine(degrees=(90, 90))"] * 6 + ["filter_boxes", "rotate90(2)"])
    text = " | ".join([turns, turns, turns, "mosaic(100, center=(1, 1))", turns])
    tiles = move(text, *[blank(100, 100, boxes=SQUARES)] * 4).tiles
    for objects in tiles:
        corners = np.reshape(SQUARES, (4, 2, 2)) @ objects.matrix[:, :2].T + objects.matrix[:, 2]
        assert_allclose(objects.boxes, np.sort(corners, 1).reshape(4, 4), atol=1e-4)
