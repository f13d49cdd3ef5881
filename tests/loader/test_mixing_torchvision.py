"""mixup and cutmix, through the loader, against torchvision."""

import subprocess

import numpy as np
import pytest
from PIL import Image
from support.batches import parse_rows
from support.comparing import DRAWS, assert_same_distribution

torch = pytest.importorskip("torch")
v2 = pytest.importorskip("torchvision.transforms.v2")

WIDTH, HEIGHT, CLASSES, BATCH = 11, 7, 50, 3


@pytest.fixture(scope="module")
def load(dlpack, build, tmp_path_factory):
    """Gives an epoch as {field: batches x BATCH x ...}."""
    folder = tmp_path_factory.mktemp("mixing")
    rng = np.random.default_rng(0)
    for label in range(CLASSES):
        (folder / f"in/c{label}").mkdir(parents=True)
        for i in range(DRAWS * BATCH // CLASSES):
            pixels = rng.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8)
            Image.fromarray(pixels).save(folder / f"in/c{label}/{i}.png")
    dlpack("build", folder / "in", "-o", folder / "all.dlpk")

    def run(pipeline):
        command = [build / "tests/loader/dump_batches", folder / "all.dlpk", pipeline, str(BATCH)]
        rows = parse_rows(subprocess.check_output(command, timeout=600))
        columns = {name: np.array([row[name] for row in rows]) for name in ("image", "label")}
        return {name: a.reshape(DRAWS, BATCH, *a.shape[1:]) for name, a in columns.items()}

    return run


def batches(load, step):
    """Images and labels before and after `step`, of the batches whose first row shows its share."""
    plain, mixed = load("normalize"), load(f"normalize | {step}")
    for i in range(DRAWS):
        if plain["label"][i, 0] != plain["label"][i, -1]:
            images = [torch.from_numpy(x["image"][i]).permute(0, 3, 1, 2) for x in (plain, mixed)]
            yield images, [torch.from_numpy(x["label"][i]) for x in (plain, mixed)]


def assert_transforms_alike(step, images, labels, drawn):
    drawn = {**drawn, "labels": labels[0], "batch_size": BATCH}
    assert torch.allclose(step.transform(images[0], drawn), images[1], atol=1e-6)
    assert torch.allclose(step.transform(labels[0], drawn), labels[1], atol=1e-6)


@pytest.mark.parametrize("alpha", [0.2, 1.0, 8.0])
def test_mixup(load, alpha):
    torch.manual_seed(0)
    step, ours = v2.MixUp(alpha=alpha, num_classes=CLASSES), []
    for images, labels in batches(load, f"mixup({alpha})"):
        ours.append([float(labels[1][0, labels[0][0]])])
        assert_transforms_alike(step, images, labels, {"lam": ours[-1][0]})
    theirs = [[step.make_params([])["lam"]] for _ in ours]
    assert_same_distribution(np.round(ours, 4), np.round(theirs, 4))


@pytest.mark.parametrize("alpha", [0.5, 2.0])
def test_cutmix(load, alpha):
    torch.manual_seed(0)
    step, ours = v2.CutMix(alpha=alpha, num_classes=CLASSES), []
    for images, labels in batches(load, f"cutmix({alpha})"):
        y, x = np.nonzero((images[0] != images[1]).any(0).any(0).numpy())
        ours.append((x.min(), y.min(), x.max() + 1, y.max() + 1) if len(x) else (0, 0, 0, 0))
        drawn = {"box": ours[-1], "lam_adjusted": 1 - len(x) / (WIDTH * HEIGHT)}
        assert_transforms_alike(step, images, labels, drawn)
    drawn = [step.make_params([torch.empty(BATCH, 3, HEIGHT, WIDTH)]) for _ in ours]
    theirs = [one["box"] if one["lam_adjusted"] < 1 else (0, 0, 0, 0) for one in drawn]
    assert_same_distribution(ours, theirs)


def test_smoothing_gives_the_loss_of_label_smoothing(load):
    numbers, rows = (load(text)["label"][0] for text in ("", "one_hot(smoothing=0.1)"))
    logits, loss = torch.randn(BATCH, CLASSES), torch.nn.functional.cross_entropy
    wanted = loss(logits, torch.from_numpy(numbers), label_smoothing=0.1)
    assert torch.allclose(loss(logits, torch.from_numpy(rows)), wanted)
