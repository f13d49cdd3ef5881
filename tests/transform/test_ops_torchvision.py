"""Each pixel op, and mixup, against torchvision. Noise is the hardest picture for most of them."""

import random
import subprocess

import numpy as np
import pytest

torch = pytest.importorskip("torch")
F = pytest.importorskip("torchvision.transforms.v2.functional")

SHAPES = [(3, 224, 224), (3, 45, 67), (1, 64, 33), (3, 2, 5), (3, 1, 1)]
FACTORS = [0.0, 0.01, 0.3711, 0.6, 0.9423, 1.0, 1.2, 1.3987, 1.99, 11.317, 127.0]


@pytest.fixture
def ours(build):
    def apply(name, tensor, *arguments):
        channels, height, width = tensor.shape[-3:]
        data = tensor.contiguous().view(torch.uint8).numpy().tobytes()
        line = " ".join(map(str, [name, width, height, channels, len(data), *arguments]))
        process.stdin.write(line.encode() + b"\n" + data)
        process.stdin.flush()
        answer = bytearray(process.stdout.read(len(data)))
        return torch.frombuffer(answer, dtype=tensor.dtype).view(tensor.shape)

    program = build / "tests" / "transform" / "apply_ops"
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield apply
    assert process.returncode == 0


def noise(shape):
    return torch.from_numpy(np.random.default_rng(0).integers(0, 256, shape, np.uint8))


def pictures():
    """Noise, dull noise with an uneven histogram, and grey."""
    for shape in SHAPES:
        yield noise(shape)
        yield (noise(shape).int() ** 2 // 700 + 31).to(torch.uint8)
    yield noise((1, 40, 40)).repeat(3, 1, 1)


def assert_close(pairs, most, share):
    """No level is off by more than `most`, and at most `share` of them are off at all."""
    gaps = torch.cat([(a.int() - b.int()).abs().flatten() for a, b in pairs])
    assert gaps.max() <= most
    assert gaps.ne(0).float().mean() <= share


@pytest.mark.parametrize(
    ("name", "values", "most", "share"),
    [
        ("adjust_brightness", FACTORS, 0, 0),
        ("solarize", [0, 0.5, 128, 255 * 0.2, 255 * 0.7, 255], 0, 0),
        ("posterize", range(9), 0, 0),
        ("invert", [None], 0, 0),
        ("autocontrast", [None], 0, 0),
        ("equalize", [None], 0, 0),
        ("adjust_contrast", FACTORS[:-1], 1, 0.005),
        # A grey that is off by one is scaled too, so the limit holds up to a factor of 2.
        ("adjust_saturation", FACTORS[:-2], 1, 0.03),
        ("adjust_sharpness", FACTORS, 1, 0.03),
        ("adjust_hue", [-0.5, -1 / 3, -0.1, -0.0137, 0, 0.0421, 1 / 6, 0.2873, 0.5], 1, 0.005),
        ("rgb_to_grayscale", [None], 1, 0.005),
    ],
)
def test_colour(ours, name, values, most, share):
    calls = [(x, [] if value is None else [value]) for x in pictures() for value in values]
    pairs = [(ours(name, x, *given), getattr(F, name)(x, *given)) for x, given in calls]
    assert_close(pairs, most, share)


@pytest.mark.parametrize("size", [(3, 3), (5, 9), (23, 23), (1, 7), (63, 41)])
def test_blur(ours, size):
    squares = (noise((3, 8, 8)) // 128 * 255).repeat_interleave(8, 1).repeat_interleave(8, 2)
    pairs = [
        (ours("blur", x, *size, *sigma), F.gaussian_blur(x, list(size), list(sigma)))
        for x in [noise((3, 45, 67)), noise((1, 64, 33)), squares]
        for sigma in [(0.1, 0.1), (0.27, 0.3), (0.5, 0.5), (1, 1), (2, 2), (0.8, 5), (30, 30)]
    ]
    assert_close(pairs, 1, 0.03)


def random_warps():
    """The picture, and arguments for `affine`."""
    draw = random.Random(0).uniform
    for shape in SHAPES * 8:
        height, width = shape[1:]
        yield (
            noise(shape),
            {
                "angle": draw(-180, 180),
                "translate": [draw(-0.2, 0.2) * width, draw(-0.2, 0.2) * height],
                "scale": draw(0.4, 2),
                "shear": [draw(-30, 30), draw(-30, 30)],
                "center": [draw(0.3, 0.7) * width, draw(0.3, 0.7) * height],
            },
        )


def warp(ours, x, bilinear, fill, *, angle, translate, scale, shear, center):
    return ours("affine", x, angle, *translate, scale, *shear, *center, int(bilinear), *fill)


def test_nearest_warp_differs_only_at_the_boundaries_of_pixels(ours):
    fill = [9, 130, 250]
    pairs = [
        (warp(ours, x, False, fill, **given), F.affine(x, fill=fill[: len(x)], **given))
        for x, given in random_warps()
    ]
    assert_close(pairs, 255, 0.001)


@pytest.mark.parametrize("fill", [0, 114])
def test_bilinear_warp(ours, fill):
    """Given a fill, torchvision fades the picture's rim twice. So it gets none, but an offset."""
    pairs = []
    for x, given in random_warps():
        theirs = F.affine(x.float() - fill, interpolation=F.InterpolationMode.BILINEAR, **given)
        pairs.append((warp(ours, x, True, [fill] * 3, **given), (theirs + fill).round()))
    assert_close(pairs, 1, 0.06)


@pytest.mark.parametrize("bilinear", [False, True])
@pytest.mark.parametrize(("angle", "translate"), [(90, [0, 0]), (180, [3, 0]), (0, [-17, 5])])
def test_warps_by_whole_pixels_are_exact(ours, bilinear, angle, translate):
    x = noise((3, 48, 48))
    given = {"angle": angle, "translate": translate, "scale": 1, "shear": [0, 0]}
    got = warp(ours, x, bilinear, [0] * 3, center=[24, 24], **given)
    assert torch.equal(got, F.affine(x, **given))


def test_rotate_is_affine_with_the_opposite_angle(ours):
    x = noise((3, 120, 160))
    got = warp(
        ours, x, False, [0] * 3, angle=-27, translate=[0, 0], scale=1, shear=[0, 0], center=[80, 60]
    )
    assert_close([(got, F.rotate(x, 27))], 255, 0.001)


@pytest.mark.parametrize(
    ("number", "dtype"), [(10, torch.float16), (11, torch.bfloat16), (12, torch.float32)]
)
def test_mixup_has_the_same_bits(ours, number, dtype):
    batch = ((noise((5, 3, 37, 41)) / 255 - 0.449) / 0.226).to(dtype)
    for lam in [0, 1e-6, 0.0731, 0.5, 0.8, 0.99991, 1]:
        theirs = batch.roll(1, 0).mul_(1.0 - lam).add_(batch.mul(lam))
        assert torch.equal(ours("mixup", batch, number, lam), theirs)
