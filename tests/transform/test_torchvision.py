"""Sizes, random choices and floats against torchvision itself."""

import random

import numpy as np
import pytest
from support.comparing import DRAWS, as_pixels, as_tensor, assert_same_distribution, noise

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")


def test_resize_rounds_sizes_alike(applier):
    rng = random.Random(0)
    for _ in range(400):
        width, height, size = rng.randint(20, 300), rng.randint(20, 300), rng.randint(20, 60)
        size, max_size = rng.choice([(size, None), (size, size + 9), (None, size)])
        wanted = v2.Resize(size, max_size=max_size)(torch.empty(1, height, width)).shape
        got = applier.plan(f"resize({size}, max_size={max_size})", (width, height)).size
        assert got == (wanted[2], wanted[1])


def test_center_crop_is_equal(applier):
    for width in range(3, 14):
        for size in [(7, 8), (8, 7)]:
            image = noise(width, 16 - width)
            wanted = as_pixels(v2.CenterCrop(size)(as_tensor(image)))
            assert np.array_equal(applier.render(f"center_crop({size})", image).pixels, wanted)


@pytest.mark.parametrize(
    "size, scale, ratio",
    [
        ((500, 375), (0.08, 1), (3 / 4, 4 / 3)),
        ((7, 5), (0.08, 1), (3 / 4, 4 / 3)),
        ((90, 700), (0.08, 1), (3 / 4, 4 / 3)),
        ((701, 90), (0.9, 1), (0.5, 2.5)),
    ],
)
def test_random_resized_crop_draws_alike(applier, size, scale, ratio):
    torch.manual_seed(0)
    step, image = v2.RandomResizedCrop(224, scale, ratio), torch.empty(1, size[1], size[0])
    drawn = [step.make_params([image]) for _ in range(DRAWS)]
    theirs = [[box[name] for name in ("left", "top", "width", "height")] for box in drawn]
    text = f"random_resized_crop(224, {scale}, {ratio})"
    assert_same_distribution([applier.plan(text, size, key).window for key in range(DRAWS)], theirs)


@pytest.mark.parametrize("size, padding", [((8, 8), 4), ((3, 11), (1, 0, 2, 3)), ((5, 5), (0, 1))])
def test_random_crop_draws_alike(applier, size, padding):
    torch.manual_seed(0)
    step, image = v2.RandomCrop(8, padding, True), torch.empty(1, size[1], size[0])
    drawn = [step.make_params([image]) for _ in range(DRAWS)]
    theirs = [(box["padding"][0] - box["left"], box["padding"][1] - box["top"]) for box in drawn]
    text = f"random_crop(8, {padding}, true)"
    ours = [tuple(applier.plan(text, size, key).matrix[:2, 2]) for key in range(DRAWS)]
    assert set(ours) == set(theirs)
    assert_same_distribution(ours, theirs)


@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [True, False])
@pytest.mark.parametrize("size", [(17, 9), (70, 91), (200, 333)])
def test_resized_pixels_are_close(applier, interpolation, antialias, size):
    # Floats are not clipped between the passes, so leave room for overshoots.
    image, mode = noise(120, 90) // 2 + 64, v2.InterpolationMode(interpolation)
    wanted = v2.Resize(size, mode, antialias=antialias)(as_tensor(image).float())
    got = applier.render(f"resize({size}, {interpolation}, antialias={antialias})", image).pixels
    error = np.abs(got - as_pixels(wanted.round()))
    assert error.max() <= 2 and error.mean() <= 0.3


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_normalize_is_equal(applier, dtype):
    image = noise(100, 100)
    step = v2.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    wanted = step(as_tensor(image) / 255).to(getattr(torch, dtype)).permute(1, 2, 0).contiguous()
    got = applier.render("normalize", image, dtype=dtype).pixels
    assert got.tobytes() == wanted.view(torch.uint8).numpy().tobytes()
