"""Colour steps, warps and erasing against torchvision: pixels, draws and order."""

import itertools
import random

import numpy as np
import pytest
from support.comparing import DRAWS, as_pixels, as_tensor, assert_same_distribution, noise

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")

F = v2.functional
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
BILINEAR = v2.InterpolationMode.BILINEAR


def picture(width, height):
    """Noise that leaves room for autocontrast and equalize."""
    return (noise(width, height).astype(int) ** 2 // 330 + 20).astype(np.uint8)


def error_of(pixels, tensor):
    return np.abs(pixels.astype(float) - as_pixels(tensor))


@pytest.mark.parametrize("channels", [3, 1])
@pytest.mark.parametrize(
    "text, theirs, tolerance",
    [
        ("color_jitter", v2.ColorJitter(), 0),
        ("color_jitter((1.3, 1.3))", v2.ColorJitter((1.3, 1.3)), 0),
        ("color_jitter(contrast=(0.6, 0.6))", v2.ColorJitter(contrast=(0.6, 0.6)), 1),
        ("color_jitter(0, None, (1.7, 1.7))", v2.ColorJitter(0, None, (1.7, 1.7)), 1),
        ("color_jitter(hue=(-0.2, -0.2))", v2.ColorJitter(hue=(-0.2, -0.2)), 1),
        ("grayscale", v2.RandomGrayscale(1), 1),
        ("solarize", v2.RandomSolarize(128, 1), 0),
        ("solarize(70, 1)", v2.RandomSolarize(70, 1), 0),
        ("posterize(3)", v2.RandomPosterize(3, 1), 0),
        ("invert", v2.RandomInvert(1), 0),
        ("autocontrast", v2.RandomAutocontrast(1), 0),
        ("equalize", v2.RandomEqualize(1), 0),
        ("sharpness(1.8)", v2.RandomAdjustSharpness(1.8, 1), 1),
        ("blur((3, 9), 1.5)", v2.GaussianBlur((3, 9), 1.5), 1),
        ("blur(sigma=2)", v2.GaussianBlur(23, 2), 1),
    ],
)
def test_colour_steps_are_close(applier, text, theirs, tolerance, channels):
    image = picture(70, 45)[..., :channels].copy()
    got = applier.render(text, image, channels=channels).pixels
    assert error_of(got, theirs(as_tensor(image))).max() <= tolerance


def test_amounts_after_to_float_run_from_0_to_1(applier):
    image = picture(30, 20)
    got = applier.render("to_float | solarize(0.3)", image, dtype="float32").pixels
    assert error_of(got, F.solarize(as_tensor(image) / 255, 0.3)).max() < 1e-6
    got = applier.render("to_float | affine((90, 90), fill=0.4)", image, dtype="float32").pixels
    assert error_of(got, F.rotate(as_tensor(image) / 255, -90, fill=[0.4])).max() < 1e-6


def test_color_jitter_takes_every_order_equally_often(applier):
    amounts, image = (1.6, 0.5, 1.9, 0.2), noise(16, 16)
    changes = (F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue)
    candidates = []
    for order in itertools.permutations(range(4)):
        tensor = as_tensor(image)
        for i in order:
            tensor = changes[i](tensor, amounts[i])
        candidates.append(as_pixels(tensor))
    text = f"color_jitter{tuple((amount, amount) for amount in amounts)}"
    ours = [applier.render(text, image, key).pixels for key in range(DRAWS)]
    assert_drawn_evenly_from(ours, candidates, 1)


def assert_drawn_evenly_from(ours, candidates, mean_error):
    """Candidates that look alike count as one."""
    flat = np.array(candidates, np.int16).reshape(len(candidates), -1)

    def nearest(pixels):
        errors = np.abs(flat - pixels.reshape(-1)).mean(axis=1)
        assert errors.min() <= mean_error
        return errors.argmin()

    groups = np.array([(np.abs(flat - one).mean(axis=1) <= 2).argmax() for one in flat])
    theirs = np.random.default_rng(0).choice(groups, DRAWS)
    assert_same_distribution(groups[[nearest(one) for one in ours]][:, None], theirs[:, None])


@pytest.mark.parametrize(
    "text, theirs",
    [
        ("color_jitter(1.2)", v2.ColorJitter(1.2)),
        ("color_jitter(0.4, 0.4, 0.2, 0.1)", v2.ColorJitter(0.4, 0.4, 0.2, 0.1)),
        ("color_jitter(hue=(-0.1, 0.3))", v2.ColorJitter(hue=(-0.1, 0.3))),
        ("blur(5)", v2.GaussianBlur(5)),
        ("grayscale(0.2)", v2.RandomGrayscale(0.2)),
    ],
)
def test_colour_amounts_are_drawn_alike(applier, text, theirs):
    torch.manual_seed(0)
    image = picture(6, 6)
    ours = [applier.render(text, image, key).pixels[2, 2] for key in range(DRAWS)]
    wanted = [theirs(as_tensor(image))[:, 2, 2].numpy() for _ in range(DRAWS)]
    # Spreading each over a few levels keeps a rounding difference from counting as a gap.
    spread = np.random.default_rng(0).uniform(0, 16, (DRAWS, 3))
    assert_same_distribution(ours + spread, wanted + spread)


@pytest.mark.parametrize(
    "text, policy, bins",
    [
        ("trivial_augment(7, fill=(1, 99, 200))", v2.TrivialAugmentWide(7), range(7)),
        ("rand_augment(1, fill=(1, 99, 200))", v2.RandAugment(1), [9]),
        ("rand_augment(1, 30, fill=(1, 99, 200))", v2.RandAugment(1, 30), [30]),
    ],
)
def test_policies_pick_from_the_same_changes(applier, text, policy, bins):
    # With one odd side, a quarter turn would put every pixel exactly between two.
    image, candidates = picture(38, 12), []
    for name, (magnitudes_for, signed) in policy._AUGMENTATION_SPACE.items():
        magnitudes = magnitudes_for(policy.num_magnitude_bins, 12, 38)
        for at, sign in itertools.product(bins, (1, -1 if signed else 1)):
            magnitude = 0 if magnitudes is None else sign * float(magnitudes[at])
            changed = policy._apply_image_or_video_transform(
                as_tensor(image), name, magnitude, policy.interpolation, {"others": [1, 99, 200]}
            )
            candidates.append(as_pixels(changed))
    ours = [applier.render(text, image, key).pixels for key in range(DRAWS)]
    assert_drawn_evenly_from(ours, candidates, 2)


def test_rand_augment_draws_each_of_its_changes_afresh(applier):
    moved = [
        not np.allclose(applier.plan("rand_augment(3)", (64, 64), key).matrix, np.eye(3))
        for key in range(DRAWS)
    ]
    assert np.mean(moved) == pytest.approx(1 - (9 / 14) ** 3, abs=0.04)


def matrix_of(size, center, angle, translate, scale, shear):
    """From where torchvision moves three points."""
    points = tv_tensors.KeyPoints(
        [[0.0, 0], [1, 0], [0, 1]], canvas_size=size[::-1], dtype=torch.float64
    )
    origin, x, y = F.affine(points, angle, translate, scale, shear, center=center).numpy()
    return np.stack([x - origin, y - origin, origin], axis=1).ravel()


@pytest.mark.parametrize(
    "arguments",
    [
        dict(degrees=10, scale=(0.5, 1.5)),
        dict(degrees=(20, 90), translate=(0.1, 0.3), shear=15),
        dict(degrees=0, shear=(-5, 10, 20, 30), center=(3, 40)),
    ],
)
def test_affine_draws_alike(applier, arguments):
    torch.manual_seed(0)
    step, size = v2.RandomAffine(**arguments), (90, 60)
    drawn = [step.make_params([torch.empty(1, 60, 90)]) for _ in range(DRAWS)]
    theirs = [matrix_of(size, step.center, **one) for one in drawn]
    text = "affine(" + ", ".join(f"{name}={value}" for name, value in arguments.items()) + ")"
    ours = [applier.plan(text, size, key).matrix[:2].ravel() for key in range(DRAWS)]
    assert_same_distribution(np.round(ours, 3), np.round(theirs, 3))


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_affine_pixels_are_close(applier, mode):
    image = picture(90, 60)
    got = applier.render(f"affine((21, 21), None, (1.3, 1.3), (5, 5, 9, 9), {mode})", image).pixels
    wanted = F.affine(as_tensor(image), 21, [0, 0], 1.3, [5, 9], v2.InterpolationMode(mode))
    assert (error_of(got, wanted) > 1).mean() <= (0.001 if mode == "nearest" else 0)


def erased_box(applier, size, key, arguments="1", place=0):
    """(top, left, height, width) of what `erase` draws as step number `place`."""
    white = np.full((*size, 1), 255, np.uint8)
    got = applier.render("hflip(0) | " * place + f"erase({arguments})", white, key, channels=1)
    rows, columns = np.nonzero(got.pixels[..., 0] == 0)
    if len(rows) == 0:
        return 0, 0, 0, 0
    return rows[0], columns[0], rows[-1] - rows[0] + 1, columns[-1] - columns[0] + 1


@pytest.mark.parametrize("size, scale", [((40, 60), (0.02, 0.33)), ((12, 70), (0.2, 0.6))])
def test_erase_draws_alike(applier, size, scale):
    torch.manual_seed(0)
    step, theirs = v2.RandomErasing(scale=scale), []
    for _ in range(DRAWS):
        box = step.make_params([torch.empty(1, *size)])
        applies = box["v"] is not None and torch.rand(1) < step.p
        theirs.append([box[name] * int(applies) for name in "ijhw"])
    ours = [erased_box(applier, size, key, f"scale={scale}") for key in range(DRAWS)]
    assert_same_distribution(ours, theirs)


def test_erased_noise_is_normal_after_floats_and_uniform_before(applier):
    image, arguments = noise(150, 150), "1, (0.3, 0.3), (1, 1)"
    top, left, height, width = erased_box(applier, (150, 150), 0, arguments, 1)
    rng = np.random.default_rng(0)
    for first, last, wanted in [
        ("normalize", "hflip(0)", rng.normal(size=(DRAWS, 3))),
        ("to_float", "normalize", (rng.normal(size=(DRAWS, 3)) - MEAN) / STD),
        ("hflip(0)", "to_float", rng.integers(0, 256, (DRAWS, 3)).astype(np.float32) / 255),
    ]:
        text = f"{first} | erase({arguments}, random) | {last}"
        got = applier.render(text, image, dtype="float32").pixels
        patch = got[top : top + height, left : left + width].reshape(-1, 3)[:DRAWS]
        assert_same_distribution(patch, wanted)
        neighbours = np.hstack([patch[:-1], patch[1:]])
        assert np.abs(np.corrcoef(neighbours.T) - np.eye(6)).max() < 0.1


def as_floats(tensor):
    return tensor if tensor.is_floating_point() else tensor / 255


EXACT_STEPS = {
    "hflip(1)": F.horizontal_flip,
    "vflip(1)": F.vertical_flip,
    "center_crop((21, 30))": lambda x: F.center_crop(x, (21, 30)),
    "center_crop((33, 18))": lambda x: F.center_crop(x, (33, 18)),
    "invert": F.invert,
    "affine((180, 180))": lambda x: x.flip(1, 2),
    "to_float": as_floats,
    "normalize": lambda x: F.normalize(as_floats(x), MEAN, STD),
}
ERASED_VALUES = {"erase(1)": [0], "erase(1, value=(1, 0, 1))": [1, 0, 1]}


def test_any_order_is_done_as_written_or_refused(applier):
    rng, image, done = random.Random(0), picture(40, 27), 0
    for key in range(1500):
        names = rng.choices([*EXACT_STEPS, *ERASED_VALUES], k=rng.randint(2, 7))
        try:
            result = applier.render(" | ".join(names), image, key, dtype="float32", planar=key % 2)
        except ValueError as refusal:
            assert "; move " in str(refusal) or "at most" in str(refusal)
            continue
        wanted = as_tensor(image)
        for place, name in enumerate(names):
            if name in EXACT_STEPS:
                wanted = EXACT_STEPS[name](wanted)
            else:
                box = erased_box(applier, wanted.shape[1:], key, place=place)
                wanted = F.erase(wanted, *box, torch.tensor(ERASED_VALUES[name])[:, None, None])
        assert np.allclose(result.pixels, as_pixels(as_floats(wanted)), atol=1e-4), names
        done += 1
    assert done > 1000


@pytest.mark.parametrize("orientation", [1, 6])
def test_colour_and_warps_before_a_resize_see_the_whole_image(applier, orientation):
    image = picture(120, 90)
    upright = as_tensor(np.rot90(image, -1).copy() if orientation == 6 else image)
    text = "equalize | affine((30, 30), interpolation=bilinear) | center_crop(70) | resize(32)"
    warped = F.rotate(F.equalize(upright), -30, BILINEAR)
    wanted = F.resize(F.center_crop(warped, 70), 32)
    assert error_of(applier.render(text, image, orientation=orientation).pixels, wanted).max() <= 2


def test_the_matrix_follows_warps_among_other_steps(applier):
    image = np.zeros((90, 120, 3), np.uint8)
    image[42:48, 52:58] = 255
    text = "resize(70) | hflip | affine(40, (0.1, 0.1), shear=9, interpolation=bilinear) | vflip"
    for key in range(30):
        got = applier.render(f"{text} | center_crop(60) | affine(9) | resize(90)", image, key)
        weight = got.pixels[..., 0] / got.pixels[..., 0].sum()
        centre = [(weight.sum(axis) * (np.arange(90) + 0.5)).sum() for axis in (0, 1)]
        assert np.allclose(centre, (got.matrix @ (55, 45, 1))[:2], atol=0.8)
