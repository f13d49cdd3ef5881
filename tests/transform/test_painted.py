"""Paints each object in its own colour, and looks for its labels on those pixels."""

import numpy as np
import pytest
from support.moving import Sample, to_runs

NEAREST = "interpolation=nearest"
OBJECTS = 6  # in each sample


def paint_object(sample, number, cell, rng):
    """A rectangle; one with a notch, as a polygon; or one with a hole, as run lengths."""
    left, top = cell[:2] + rng.integers(0, 4, 2)
    right, bottom = cell[2:] - rng.integers(0, 4, 2)
    x, y = (left + right) // 2, (top + bottom) // 2
    shape = np.zeros(sample.mask.shape, bool)
    shape[top:bottom, left:right] = True
    outline = [left, top, right, top, right, bottom, left, bottom]
    if number % 3 == 1:
        shape[y:bottom, x:right] = False
        outline[4:6] = [right, y, x, y, x, bottom]
    if number % 3 == 2:
        shape[y : bottom - 3, x : right - 3] = False
    sample.image[shape, 0] = number + 1
    sample.mask[shape] = number + 1
    sample.boxes.append([left, top, right, bottom])
    sample.polygons.append([] if number % 3 == 2 else [outline])
    sample.runs.append(to_runs(shape) if number % 3 == 2 else [])
    # A nose, a left eye, a right eye, and an ear that nobody labelled.
    points = [
        [left + 2.5, top + 2.5, 2],
        [right - 2.5, top + 2.5, 1],
        [left + 2.5, bottom - 2.5, 1],
    ]
    sample.keypoints.append([*points, [0, 0, 0]])


def painted_sample(tile, orientation, rng):
    width, height = rng.integers(60, 110), rng.integers(44, 110)
    # Red tells the object, and green the tile.
    image = np.full((height, width, 3), (0, 200 + tile, 0), np.uint8)
    sample = Sample(image, orientation, np.zeros((height, width), np.uint8))
    for i in range(OBJECTS):
        column, row = i % 3, i // 3
        cell = np.array([column * width, row * height, (column + 1) * width, (row + 1) * height])
        paint_object(sample, tile * OBJECTS + i, cell // [3, 2, 3, 2], rng)
    return sample


def moving_steps(rng):
    """Steps that copy whole pixels. posterize(8) changes none, but starts a pass."""

    def size():
        return f"({rng.integers(40, 130)}, {rng.integers(40, 130)})"

    sides = ", ".join(map(str, rng.integers(0, 20, 4)))
    steps = ["hflip", "vflip", "rotate90", "one_of(hflip(1), rotate90(1) | vflip)", "posterize(8)"]
    steps += [f"pad(({sides}), fill=9)", f"center_crop({size()})"]
    steps += [f"random_crop({size()}, padding=5, pad_if_needed=true)"]
    return list(rng.choice(steps, rng.integers(0, 3)))


def random_pipeline(rng):
    """Nothing is enlarged once it has been resampled, as that would enlarge the rounding too."""
    side = rng.integers(50, 130)
    resize = [
        f"resize({side}, {NEAREST})",
        f"resize(({side}, 90), {NEAREST})",
        f"random_resize(50, 130, {NEAREST})",
        f"scale_jitter({side}, (0.6, 1.6), {NEAREST})",
        f"random_resized_crop({side}, scale=(0.3, 1), {NEAREST})",
        f"letterbox(({side}, 100), {NEAREST})",
        f"mosaic(({side}, 70), {NEAREST})",
        f"mosaic(64, center=(0, 2), p=0.7, {NEAREST})",
    ]
    warps = [
        "affine(degrees=180, translate=(0.2, 0.2), scale=(0.6, 1))",
        "affine(degrees=20, shear=10, scale=(0.6, 0.9))",
        "affine(translate=(0.4, 0.4))",
    ]
    steps = [*moving_steps(rng), rng.choice(resize), *moving_steps(rng)]
    if rng.random() < 0.4:
        steps += [rng.choice(warps), *moving_steps(rng)]
    return " | ".join(steps)


def core(mask):
    """The pixels that are more than one from the edge."""
    padded = np.pad(mask, 1)
    rows = padded[:-2] & padded[1:-1] & padded[2:]
    return rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]


def assert_alike(mask, painted):
    assert not (core(mask) & ~painted).any()
    assert not (core(painted) & ~mask).any()


def check_box(box, painted, is_tight):
    ys, xs = np.nonzero(painted)
    if len(xs) == 0:
        assert not is_tight or min(box[2:] - box[:2]) <= 1
        return
    slack = np.r_[[xs.min(), ys.min()] - box[:2], box[2:] - [xs.max() + 1, ys.max() + 1]]
    assert slack.min() >= -1
    assert not is_tight or slack.max() <= 1


def check_keypoints(keypoints, painted, shown):
    nose, left, right, unlabelled = keypoints
    assert not unlabelled.any()
    # Left stays left, however often the picture was mirrored.
    assert np.linalg.det([left[:2] - nose[:2], right[:2] - nose[:2]]) > 0
    for x, y, visibility in keypoints[:3]:
        column, row = int(np.floor(x)), int(np.floor(y))
        around = np.s_[max(row - 1, 0) : max(row + 2, 0), max(column - 1, 0) : max(column + 2, 0)]
        if visibility > 0:
            assert painted[around].any() or not core(shown)[around].any()
        else:
            assert painted[around].sum() < 9


def check(moved, is_warped):
    assert not (core(moved.image[..., 1] < 200) & (moved.mask != 255)).any()
    survivors = 0
    for tile, objects in enumerate(moved.tiles):
        shown = moved.image[..., 1] == 200 + tile
        assert not (core(shown) & (moved.mask == 255)).any()
        for row in range(OBJECTS):
            number = tile * OBJECTS + row
            painted = shown & (moved.image[..., 0] == number + 1)
            assert_alike(moved.mask == number + 1, painted)
            if row not in objects.rows:
                assert not painted.any()
                continue
            i = objects.rows.index(row)
            assert_alike(objects.masks[i] == 1, painted)
            check_box(objects.boxes[i], painted, is_tight=row % 3 == 0 and not is_warped)
            check_keypoints(objects.keypoints[i], painted, shown)
            if row % 3 == 2:
                assert np.array_equal(objects.masks[i], moved.mask == number + 1)
            survivors += 1
    return survivors


@pytest.mark.parametrize("orientation", range(1, 9))
def test_labels_lie_on_their_pixels(move, orientation):
    rng = np.random.default_rng(orientation)
    survivors = 0
    for key in range(60):
        text = random_pipeline(rng)
        samples = [painted_sample(tile, (orientation - 1 + tile) % 8 + 1, rng) for tile in range(4)]
        try:
            moved = move(text, *samples, key=key, flip_pairs="1-2")
            survivors += check(moved, is_warped="degrees" in text)
        except ValueError as error:
            assert "at most" in str(error)
        except AssertionError as error:
            raise AssertionError(f"key {key}: {text}") from error
    assert survivors > 200
