"""The pixels of pad, rotate90, letterbox and mosaic, and the sizes of the random resizes."""

import numpy as np
import pytest
from support.moving import Sample, blank


def noise(width, height, seed=0, **labels):
    rng = np.random.default_rng([width, height, seed])
    return Sample(rng.integers(0, 256, (height, width, 3), np.uint8), **labels)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
def test_pad_equals_numpy(move, mode):
    sample = noise(9, 7, orientation=6)
    for text, sides in {
        "2": 2 * [(2, 2)],
        "(1, 3)": [(3, 3), (1, 1)],
        "(1, 2, 0, 4)": [(2, 4), (1, 0)],
    }.items():
        want = np.pad(sample.image, [*sides, (0, 0)], mode)
        assert np.array_equal(move(f"pad({text}, padding_mode={mode})", sample).image, want)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotate90_equals_numpy(move, orientation):
    sample = noise(19, 7, orientation=orientation)
    for before in ["pad((1, 2, 0, 4))", "resize(11) | posterize(3)", "normalize | erase(p=1)"]:
        start = move(before, sample).image
        for turns in range(-4, 5):
            got = move(f"{before} | rotate90({turns})", sample).image
            assert np.array_equal(got, np.rot90(start, turns))


def test_rotate90_draws_every_turn_equally_often(move):
    sample = noise(2, 2)
    corners = [move("rotate90", sample, key=key).image[0, 0, 0] for key in range(400)]
    counts = np.unique(corners, return_counts=True)[1]
    assert len(counts) == 4
    assert counts.min() > 70


def test_letterbox_centres_the_image_on_grey(move):
    sample = noise(50, 21)
    resized = move("resize((17, 40))", sample).image
    want = np.pad(resized, [(6, 7), (0, 0), (0, 0)], constant_values=114)
    assert np.array_equal(move("letterbox((30, 40))", sample).image, want)
    for text in ["letterbox((30, 40)) | to_float", "to_float | letterbox((30, 40))"]:
        assert np.array_equal(move(text, sample).image, want / np.float32(255))
    assert (move("to_float | letterbox(40, fill=0.5)", sample).image[0] == 0.5).all()
    assert move("letterbox(8)", noise(1000, 1)).image.shape == (8, 8, 3)


def test_a_detectors_pipeline_runs(move):
    text = (
        "letterbox(640) | affine(degrees=10, scale=(0.5,1.5)) | hflip(p=0.5) | to_float"
        " | box_format(cxcywh, normalized=true)"
    )
    moved = move(text, noise(100, 60, boxes=[[40, 20, 60, 40]]))
    assert moved.image.shape == (640, 640, 3)
    assert moved.objects.boxes[0, :2] == pytest.approx([0.5, 0.5])


def test_random_resize_draws_the_shorter_side_below_max_size(move):
    shapes = {move("random_resize(4, 7)", blank(30, 20), key=key).mask.shape for key in range(40)}
    assert shapes == {(4, 6), (5, 7), (6, 9)}


def joined(pictures, size, centre):
    """Lays four pictures around the centre, on a canvas with room for what sticks out."""
    canvas = np.full((4 * size, 4 * size, 3), 114, np.uint8)
    for tile, picture in enumerate(pictures):
        height, width = picture.shape[:2]
        x, y = size + centre - width * (tile % 2 == 0), size + centre - height * (tile < 2)
        canvas[y : y + height, x : x + width] = picture
    return canvas[size:-size, size:-size]


@pytest.mark.parametrize("centre", [10, 20, 30])
@pytest.mark.parametrize(
    "before", ["hflip(0)", "solarize(99) | rotate90(1) | autocontrast | pad(2)"]
)
def test_mosaic_joins_what_the_steps_before_it_gave(move, before, centre):
    sizes = [(40, 30), (10, 20), (20, 20), (60, 24)]
    samples = [noise(*size, orientation=5 + i) for i, size in enumerate(sizes)]
    fitted = []
    for sample in samples:
        shape = np.array(move(before, sample).mask.shape)
        height, width = np.rint(shape * 20 / shape.max()).astype(int)
        fitted.append(move(f"{before} | resize(({height}, {width}))", sample).image)
    want = Sample(joined(fitted, 20, centre))
    mosaic = f"{before} | mosaic(20, center=({centre}/20, {centre}/20))"
    for after in ["hflip(0)", "equalize | affine((30, 30)) | hflip(1) | resize(25) | normalize"]:
        assert np.array_equal(move(f"{mosaic} | {after}", *samples).image, move(after, want).image)


def test_each_tile_draws_its_own_steps_and_the_centre_is_uniform(move):
    moved = [move("hflip | mosaic(8, p=0.75)", *[blank(8, 8)] * 4, key=key) for key in range(400)]
    mosaics = [each.tiles for each in moved if len(each.tiles) == 4]
    assert 270 < len(mosaics) < 330
    assert len({tuple(tile.matrix[0, 0] for tile in tiles) for tiles in mosaics}) == 16
    rows, counts = np.unique([tiles[3].matrix[1, 2] for tiles in mosaics], return_counts=True)
    assert rows.tolist() == list(range(4, 12))
    assert counts.min() > 20


def test_erased_rectangles_stay_on_their_tiles(move):
    erase = "erase(p=1, scale=(0.25, 0.25), ratio=(1, 1), value=9)"
    image = move(f"{erase} | mosaic(8, center=(1, 1))", *[blank(8, 8)] * 4).image
    assert (image[..., 0] == 9).reshape(2, 8, 2, 8).sum((1, 3)).tolist() == [[16, 16], [16, 16]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mosaic(8) | mosaic(8)", "may have one"),
        ("one_of(mosaic(8), hflip)", "set p"),
        ("normalize | mosaic(8)", "move to_float and normalize after it"),
        ("mixup | mosaic(8)", "move it before mixup"),
        ("random_resize(8, 8)", "must be above min_size"),
        ("pad(-1)", "from 0 to 32768"),
        ("rotate90(90)", "from -4 to 4"),
    ],
)
def test_mistakes_are_explained(move, text, message):
    with pytest.raises(ValueError, match=message):
        move(text, blank(8, 8))


@pytest.mark.parametrize("warp", ["degrees=180, scale=(0.5, 2)", "translate=(0.3, 0.3)"])
@pytest.mark.parametrize("interpolation", ["nearest", "bilinear"])
def test_a_crop_after_a_warp_changes_no_pixel(move, warp, interpolation):
    sample, affine = noise(150, 110), f"affine({warp}, interpolation={interpolation}, fill=7)"
    for key in range(20):
        whole, height, width = move(affine, sample, key=key), 3 + 5 * key, 140 - 7 * key
        part = move(f"{affine} | random_crop(({height}, {width}))", sample, key=key)
        x, y = np.rint((whole.objects.matrix - part.objects.matrix)[:, 2]).astype(int)
        assert np.array_equal(part.image, whole.image[y : y + height, x : x + width])
