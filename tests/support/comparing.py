"""What the comparisons with torchvision share."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

DRAWS = 3000


def noise(width, height):
    return np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)


def as_tensor(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1)


def as_pixels(tensor):
    return tensor.permute(1, 2, 0).numpy()


def assert_same_distribution(ours, theirs):
    """Kolmogorov and Smirnov's test on each column, at a level of about 1e-5."""
    for a, b in zip(np.sort(ours, axis=0).T, np.sort(theirs, axis=0).T, strict=True):
        points = np.concatenate([a, b])
        gap = np.abs(np.searchsorted(a, points, "right") - np.searchsorted(b, points, "right"))
        assert gap.max() / len(a) < 2.5 * (2 / len(a)) ** 0.5
