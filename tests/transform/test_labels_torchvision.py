"""Boxes, masks and sizes against torchvision v2 with the same parameters."""

import numpy as np
import pytest
from support.moving import blank

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")
tv_tensors = pytest.importorskip("torchvision.tv_tensors")
F = v2.functional


def center_crop(boxes, size):
    """Where it pads by an odd amount, torchvision's own puts boxes one pixel off its image."""
    height, width = np.maximum(np.subtract(size, boxes.canvas_size), 0).tolist()
    sides = [width // 2, height // 2, (width + 1) // 2, (height + 1) // 2]
    return F.center_crop(F.pad(boxes, sides), size)


def random_step(rng):
    """A step without chance in it, and torchvision's."""
    size = rng.integers(100, 500, 2).tolist()
    sides = rng.integers(0, 60, 4).tolist()
    angle, scale, shear = rng.uniform([-180, 0.5, -20], [180, 1.5, 20]).round(2).tolist()
    turns = int(rng.integers(1, 4))
    affine = f"affine(({angle}, {angle}), none, ({scale}, {scale}), ({shear}, {shear}))"
    steps = [
        ("hflip(1)", F.horizontal_flip),
        ("vflip(1)", F.vertical_flip),
        (f"resize({size})", v2.Resize(size)),
        (f"resize({size[0]}, max_size=600)", v2.Resize(size[0], max_size=600)),
        (f"center_crop({size})", lambda boxes: center_crop(boxes, size)),
        (f"pad({sides})", v2.Pad(sides)),
        (affine, lambda boxes: F.affine(boxes, angle, [0, 0], scale, [shear, 0])),
        (
            f"center_crop(300) | rotate90({turns})",
            lambda b: F.rotate(center_crop(b, [300, 300]), 90 * turns),
        ),
    ]
    return steps[rng.integers(len(steps))]


def random_boxes(rng, width, height):
    corners = np.sort(rng.uniform(0, [width, height], (30, 2, 2)), axis=1).reshape(-1, 4)
    return tv_tensors.BoundingBoxes(
        corners, format="XYXY", canvas_size=(height, width), dtype=torch.float32
    )


def has_area(boxes):
    return (boxes[:, 2:] - boxes[:, :2] > 1e-3).all(1).numpy()


def assert_boxes_agree(moved, want, alive, text):
    assert moved.mask.shape == tuple(want.canvas_size), text
    assert moved.objects.rows == np.flatnonzero(alive).tolist(), text
    assert np.abs(moved.objects.boxes - want.numpy()[alive]).max(initial=0) < 0.01, text


def test_boxes_agree_through_chains_of_steps(move):
    rng = np.random.default_rng(0)
    for _ in range(200):
        width, height = rng.integers(100, 500, 2).tolist()
        boxes = random_boxes(rng, width, height)
        sample = blank(width, height, boxes=boxes.tolist())
        texts, steps = zip(*(random_step(rng) for _ in range(rng.integers(1, 5))), strict=True)
        alive = has_area(boxes)
        for step in steps:
            boxes = step(boxes)
            alive &= has_area(boxes)
        assert_boxes_agree(move(" | ".join(texts), sample), boxes, alive, texts)


def test_boxes_and_masks_agree_in_random_resized_crops(move):
    rng = np.random.default_rng(1)
    boxes, mask = random_boxes(rng, 320, 240), rng.integers(0, 200, (240, 320), np.uint8)
    for key in range(40):
        sample = blank(320, 240, boxes=boxes.tolist(), mask=mask)
        moved = move("random_resized_crop(256)", sample, key=key)
        scale, shift = moved.objects.matrix.diagonal(), moved.objects.matrix[:, 2]
        left, top, width, height = np.rint([*-shift / scale, *256 / scale]).astype(int).tolist()
        crop = top, left, height, width, [256, 256]
        want = F.resized_crop(boxes, *crop)
        assert_boxes_agree(moved, want, has_area(want), key)
        exact = v2.InterpolationMode.NEAREST_EXACT
        assert np.array_equal(moved.mask, F.resized_crop(torch.tensor(mask[None]), *crop, exact)[0])


@pytest.mark.parametrize("layout", ["xywh", "cxcywh"])
def test_box_formats_agree(move, layout):
    boxes = random_boxes(np.random.default_rng(2), 300, 200)
    moved = move(f"box_format({layout})", blank(300, 200, boxes=boxes.tolist()))
    want = v2.ConvertBoundingBoxFormat(layout.upper())(boxes)
    assert_boxes_agree(moved, want, has_area(boxes), layout)


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("scale_jitter((40, 24))", v2.ScaleJitter((40, 24))),
        ("scale_jitter((24, 40), (0.5, 0.7))", v2.ScaleJitter((24, 40), (0.5, 0.7))),
        ("random_resize(10, 30)", v2.RandomResize(10, 30)),
    ],
)
def test_random_sizes_are_distributed_alike(move, text, step):
    torch.manual_seed(0)
    ours = np.array([move(text, blank(30, 20), key=key).mask.shape for key in range(1000)])
    theirs = np.array([step(torch.zeros(1, 20, 30)).shape[1:] for _ in range(1000)])
    # Kolmogorov and Smirnov's distance, which for equal distributions is 0.087 once in 1,000.
    for side in range(100):
        assert np.abs((ours <= side).mean(0) - (theirs <= side).mean(0)).max() < 0.087
    assert np.array_equal(ours.min(0), theirs.min(0))
