"""Pipelines against Pillow and NumPy, which take the same steps one after the other."""

import random

import numpy as np
import pytest
from PIL import Image, ImageOps

FILTERS = {"bilinear": Image.BILINEAR, "bicubic": Image.BICUBIC}
MODES = ["constant", "edge", "reflect", "symmetric"]


def noise(width, height, depth=3, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, depth), np.uint8)


def to_pillow(pixels):
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def from_pillow(image):
    return np.atleast_3d(np.asarray(image))


def upright(pixels, orientation, channels=3):
    image = to_pillow(pixels)
    image.getexif()[0x0112] = orientation
    return from_pillow(ImageOps.exif_transpose(image).convert("RGB" if channels == 3 else "L"))


def resized(pixels, width, height, interpolation="bilinear", transposed=False):
    if interpolation in FILTERS:
        image = to_pillow(pixels)
        if interpolation == "bicubic":
            # Each pass clips overshoots, so their order counts, and Pillow's depends on its
            # version. Ours starts along the stored rows.
            halfway = (image.width, height) if transposed else (width, image.height)
            image = image.resize(halfway, Image.BICUBIC)
        return from_pillow(image.resize((width, height), FILTERS[interpolation]))
    # Pillow finds the centres by adding up floats, so it breaks ties either way.
    rows = (2 * np.arange(height) + 1) * pixels.shape[0] // (2 * height)
    columns = (2 * np.arange(width) + 1) * pixels.shape[1] // (2 * width)
    return pixels[rows][:, columns]


def padded(pixels, left, top, right, bottom, mode="constant", fill=(0, 0, 0)):
    height, width, depth = pixels.shape
    if mode != "constant":
        # Pad evenly and cut: NumPy misplaces repeated reflections of unequal lengths.
        most = max(left, top, right, bottom)
        pixels = np.pad(pixels, ((most, most), (most, most), (0, 0)), mode)
        return pixels[most - top : most + height + bottom, most - left : most + width + right]
    size = (left + width + right, top + height + bottom)
    out = from_pillow(Image.new("RGB", size, fill).convert("RGB" if depth == 3 else "L")).copy()
    out[top : top + height, left : left + width] = pixels
    return out


def checked_error(got, wanted, note):
    assert got.shape == wanted.shape, note
    error = np.abs(got.astype(int) - wanted)
    assert error.max() <= 2, note
    return error.mean()


def assert_close(got, wanted, note=""):
    assert checked_error(got, wanted, note) <= 0.3, note


# Each of these draws a step. It returns the text, and a function of the picture and the step's
# own matrix, from which it reads the random choices.


def draw_flip(rng):
    name, axis = rng.choice([("hflip", 0), ("vflip", 1)])
    return name, lambda pixels, m: np.flip(pixels, 1 - axis) if m[axis, axis] < 0 else pixels


def draw_center_crop(rng):
    width, height = rng.randint(1, 90), rng.randint(1, 90)

    def step(pixels, _):
        x, y = max(width - pixels.shape[1], 0), max(height - pixels.shape[0], 0)
        pixels = padded(pixels, x // 2, y // 2, (x + 1) // 2, (y + 1) // 2)
        left, top = round((pixels.shape[1] - width) / 2), round((pixels.shape[0] - height) / 2)
        return pixels[top : top + height, left : left + width]

    return f"center_crop(({height}, {width}))", step


def draw_random_crop(rng, modes=MODES):
    width, height = rng.randint(1, 90), rng.randint(1, 90)
    pad = tuple(rng.choice([0, 1, 4, 30]) for _ in range(4))
    mode, fill = rng.choice(modes), tuple(rng.randrange(256) for _ in range(3))

    def step(pixels, m):
        x = max(width - pixels.shape[1] - pad[0] - pad[2], 0)
        y = max(height - pixels.shape[0] - pad[1] - pad[3], 0)
        pixels = padded(pixels, pad[0] + x, pad[1] + y, pad[2] + x, pad[3] + y, mode, fill)
        left, top = pad[0] + x - round(m[0, 2]), pad[1] + y - round(m[1, 2])
        assert left >= 0 and top >= 0
        return pixels[top : top + height, left : left + width]

    return f"random_crop(({height}, {width}), {pad}, true, {fill}, {mode})", step


def draw_resize(rng, interpolations, transposed=False):
    width, height, how = rng.randint(1, 130), rng.randint(1, 130), rng.choice(interpolations)

    def step(pixels, m):
        box = np.linalg.inv(m) @ [[0, width], [0, height], [1, 1]]
        (left, right), (top, bottom) = np.round(box[:2]).astype(int)
        assert np.allclose(box, np.round(box), atol=1e-6) and left >= 0 and top >= 0
        return resized(pixels[top:bottom, left:right], width, height, how, transposed)

    name = rng.choice(["resize", "random_resized_crop"])
    return f"{name}(({height}, {width}), interpolation={how})", step


def draw_unscaled(rng, most):
    kinds = [draw_flip, draw_center_crop, draw_random_crop]
    return [rng.choice(kinds)(rng) for _ in range(rng.randint(0, most))]


def run_both(applier, steps, image, key, orientation, channels=3, planar=True):
    wanted, text, matrix = upright(image, orientation, channels), "", np.eye(3)
    for name, step in steps:
        text += f" | {name}" if text else name
        after = applier.plan(text, image.shape[1::-1], key, orientation).matrix
        wanted, matrix = step(wanted, after @ np.linalg.inv(matrix)), after
    got = applier.render(text, image, key, orientation, channels=channels, planar=planar).pixels
    return got, wanted, f"{text}, key {key}, orientation {orientation}, {image.shape}"


def draw_case(rng, seed):
    image = noise(rng.randint(1, 150), rng.randint(1, 150), rng.choice([1, 3, 3]), seed)
    return image, {"channels": rng.choice([1, 3, 3]), "planar": rng.random() < 0.5}


@pytest.mark.parametrize("orientation", range(1, 9))
def test_chains_without_a_resize_are_exact(applier, orientation):
    rng = random.Random(orientation)
    for key in range(150):
        image, options = draw_case(rng, key)
        steps = draw_unscaled(rng, 4)
        got, wanted, note = run_both(applier, steps, image, key, orientation, **options)
        assert np.array_equal(got, wanted), note


@pytest.mark.parametrize("orientation", range(1, 9))
def test_chains_with_one_resize_are_close(applier, orientation):
    rng, means = random.Random(orientation), []
    for key in range(150):
        image, options = draw_case(rng, key)
        resize = draw_resize(rng, [*FILTERS, "nearest"], orientation >= 5)
        steps = [*draw_unscaled(rng, 2), resize, *draw_unscaled(rng, 2)]
        got, wanted, note = run_both(applier, steps, image, key, orientation, **options)
        means.append(checked_error(got, wanted, note))
        assert "nearest" not in note or np.array_equal(got, wanted), note
    # One case may show only a few pixels, so its own mean says little.
    assert np.mean(means) <= 0.3


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize("size", [(40, 31), (200, 33), (200, 333)])
def test_bicubic_is_close_in_either_order_where_nothing_clips(applier, orientation, size):
    image = noise(120, 90) // 2 + 64
    got = applier.render(f"resize({size[::-1]}, bicubic)", image, orientation=orientation).pixels
    assert_close(
        got, from_pillow(to_pillow(upright(image, orientation)).resize(size, Image.BICUBIC))
    )


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("side", [56, 112, 223, 225, 300, 384, 433, 447, 448, 449, 672, 896, 897])
def test_black_and_white_noise_is_close_at_every_scale(applier, interpolation, side):
    image = (noise(side, side) > 127).astype(np.uint8) * 255
    got = applier.render(f"resize(224, {interpolation})", image).pixels
    assert_close(got, resized(image, 224, 224, interpolation))


@pytest.mark.parametrize("interpolation", FILTERS)
@pytest.mark.parametrize("shape", [(20000, 40, 7, 30), (40, 3900, 30, 3), (3000, 2000, 1, 1)])
def test_huge_reductions_stay_accurate(applier, interpolation, shape):
    width, height, new_width, new_height = shape
    image = resized(noise(25, 25, 1), width, height, "nearest")
    got = applier.render(f"resize(({new_height}, {new_width}), {interpolation})", image, channels=1)
    assert_close(got.pixels, resized(image, new_width, new_height, interpolation))


@pytest.mark.parametrize("interpolation", FILTERS)
def test_an_unscaled_axis_is_copied(applier, interpolation):
    levels = np.broadcast_to(noise(2000, 1), (9, 2000, 3))
    got = applier.render(f"resize((5, 2000), {interpolation})", levels).pixels
    assert np.array_equal(got, levels[:5])
    got = applier.render(f"resize((2000, 5), {interpolation})", levels.transpose(1, 0, 2)).pixels
    assert np.array_equal(got, levels[:5].transpose(1, 0, 2))


def test_photos_are_close(applier, data):
    paths = sorted((data / "imagenet").rglob("*.JPEG"))[::10]
    assert paths
    for key, path in enumerate(paths):
        with Image.open(path) as file:
            image = from_pillow(file.convert("RGB"))
        result = applier.render("random_resized_crop(224)", image, key)
        x, y, width, height = result.window
        assert_close(result.pixels, resized(image[y : y + height, x : x + width], 224, 224), path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_two_resizes_keep_the_geometry(applier, orientation):
    """On a ramp, one resize equals two, but for the edges of padding and of the picture."""
    rng = random.Random(orientation)
    y, x = np.mgrid[:200, :220]
    image = np.dstack([x, y, 255 + 0 * x]).astype(np.uint8)
    compared = 0
    for key in range(60):
        between = [draw_flip(rng), draw_random_crop(rng, ["constant"]), draw_flip(rng)]
        first = ("resize((120, 100))", lambda pixels, _: resized(pixels, 100, 120))
        steps = [draw_flip(rng), first, *between, draw_resize(rng, ["bilinear"]), draw_flip(rng)]
        got, wanted, note = run_both(applier, steps, image, key, orientation)
        if min(wanted.shape[:2]) < 8:
            continue
        # Blue tells picture from padding. Where it changes nearby, an edge is being blended.
        around = np.lib.stride_tricks.sliding_window_view(
            np.pad(wanted[..., 2], 2, "edge"), (5, 5)
        ).reshape(*wanted.shape[:2], -1)
        calm = around.min(axis=2) == around.max(axis=2)
        assert np.abs(got.astype(int) - wanted)[calm].max(initial=0) <= 3, note
        compared += calm.sum()
    assert compared > 100_000


def test_what_a_crop_removed_stays_removed(applier):
    image = np.full((120, 120, 3), 255, np.uint8)
    image[30:90, 30:90] = 0
    for text in [
        "center_crop(60) | resize(7, bicubic)",
        "resize(60) | center_crop(30) | resize(7)",
        "center_crop(60) | center_crop(100)",
        "center_crop(60) | resize(30) | center_crop(50) | resize(200)",
        "center_crop(60) | random_crop(90, padding=20, padding_mode=reflect) | resize(11)",
    ]:
        assert not applier.render(text, image).pixels.any(), text


def rounded(values, dtype):
    if dtype != "bfloat16":
        return values.astype(dtype)
    bits = values.astype(np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16).astype(np.uint16)


IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@pytest.mark.parametrize("planar", [True, False])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    "ending, channels, normalizations",
    [
        ("hflip", 3, []),
        ("to_float", 1, []),
        ("normalize", 3, [IMAGENET]),
        ("normalize", 1, [(0.449, 0.226)]),
        (  # The blue channel gets down to float16's subnormal numbers.
            "to_float | normalize(0.5, (1, 2, 10))" + 3 * " | normalize(0, (1, 1, 10))",
            3,
            [(0.5, (1, 2, 10))] + 3 * [(0, (1, 1, 10))],
        ),
        ("normalize | normalize(9, 9, p=0) | normalize(-1, 0.3)", 3, [IMAGENET, (-1, 0.3)]),
    ],
)
def test_floats_are_exact(applier, planar, dtype, ending, channels, normalizations):
    for orientation, depth, start in [
        (1, 3, "random_resized_crop(77)"),
        (2, 1, "random_crop((60, 1500), 9, true, (1, 2, 3))"),
        (6, 3, "random_crop((1100, 70), 9, true, padding_mode=edge)"),
        (7, 1, "resize(50)"),
    ]:
        image, options = noise(101, 67, depth), {"orientation": orientation, "channels": channels}
        levels = f"{start} | hflip" if ending == "hflip" else start
        wanted = applier.render(levels, image, **options).pixels / np.float32(255)
        for mean, std in normalizations:
            wanted = (wanted - np.float32(mean)) / np.float32(std)
        got = applier.render(f"{start} | {ending}", image, dtype=dtype, planar=planar, **options)
        assert np.array_equal(got.pixels, rounded(wanted, dtype)), start


@pytest.mark.parametrize("planar", [True, False])
@pytest.mark.parametrize(
    "text, corner",
    [
        ("center_crop(12) | normalize(0.5, 0.25)", -2),
        ("normalize(0.5, 0.25) | center_crop(12)", 0),
        ("to_float | random_crop(12, 2, fill=(0.25, 7, -1))", (0.25, 7, -1)),
        ("to_float | random_crop(12, 2, fill=0.75) | normalize(0.5, 0.25)", 1),
        ("to_float | center_crop(16) | resize(12) | normalize(0.5, 0.25)", -2),
    ],
)
def test_fill_counts_where_it_is_written(applier, planar, text, corner):
    got = applier.render(text, noise(8, 8), dtype="float32", planar=planar).pixels
    assert (got[0, 0] == corner).all() and (got[-1, -1] == corner).all()


def test_windows_stay_inside_images_of_any_size(applier):
    rng = random.Random(0)
    planned = 0
    for key in range(3000):
        size = [rng.choice([1, 2, 777, 65535, 2**30]) for _ in range(2)]
        steps = []
        for _ in range(rng.randint(1, 4)):
            side = rng.choice([1, 2, 224, 32768])
            kinds = [
                f"resize({side}, {rng.choice([*FILTERS, 'nearest'])})",
                f"random_resized_crop({side}, (0, 1), (0.001, 1000))",
                f"random_crop({side}, {rng.choice([0, 32768])}, true, 0, {rng.choice(MODES)})",
                f"center_crop({side}) | hflip",
            ]
            steps.append(rng.choice(kinds))
        try:
            window = applier.plan(" | ".join(steps), size, key, rng.randint(1, 8)).window
        except ValueError as error:
            assert "2^30" in str(error) or "only constant padding" in str(error)
            continue
        planned += 1
        for start, length, side in zip(window[:2], window[2:], size, strict=True):
            assert 0 <= start < start + length <= side, steps
    assert planned > 2000
