"""Trains a small network on 32x32 images with our loader and with torchvision's."""

import argparse
import statistics
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol

import torch
from common import MEAN, STD, dlpack
from torch import nn
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import v2

import dlpk

BATCH_SIZE = 64


class Batches(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[tuple[torch.Tensor, torch.Tensor]]: ...


def dlpk_loader(scratch: Path, training: bool, seed: int) -> Batches:
    return dlpk.torch.Loader(
        scratch / ("train.dlpk" if training else "test.dlpk"),
        BATCH_SIZE,
        pipeline="random_crop(32, padding=4) | hflip | normalize" if training else "normalize",
        shuffle=training,
        seed=seed,
        threads=1,
        fields=["image", "label"],
        as_tuple=True,
    )


def torchvision_loader(scratch: Path, training: bool, seed: int) -> Batches:
    steps = [v2.RandomCrop(32, padding=4), v2.RandomHorizontalFlip()] if training else []
    steps += [v2.PILToTensor(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    dataset = ImageFolder(scratch / ("train" if training else "test"), v2.Compose(steps))
    generator = torch.Generator().manual_seed(seed)
    loader: Batches = DataLoader(dataset, BATCH_SIZE, shuffle=training, generator=generator)
    return loader


LOADERS: dict[str, Callable[[Path, bool, int], Batches]] = {
    "dlpk": dlpk_loader,
    "torchvision": torchvision_loader,
}


def make_network(classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs, stride in [(3, 16, 2), (16, 32, 1), (32, 64, 2), (64, 64, 2)]:
        convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, classes))


def train(network: nn.Module, batches: Batches, epochs: int) -> None:
    optimizer = torch.optim.SGD(network.parameters(), lr=0.1, momentum=0.9, weight_decay=5e-4)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, epochs * len(batches))
    for _ in range(epochs):
        for images, labels in batches:
            optimizer.zero_grad()
            scores = network(images.contiguous(memory_format=torch.channels_last))
            torch.autograd.backward(nn.functional.cross_entropy(scores, labels))
            optimizer.step()
            schedule.step()


def percent_correct(network: nn.Module, batches: Batches) -> float:
    network.eval()
    with torch.inference_mode():
        hits = torch.cat([network(images).argmax(1) == labels for images, labels in batches])
    return 100 * float(hits.double().mean())


def prepare(train_source: Path, test_source: Path, scratch: Path) -> int:
    """Makes a pack and an image folder of each split, and returns the number of classes."""
    dlpack("build", train_source, "-o", scratch / "train.dlpk")
    dlpack("build", test_source, "-o", scratch / "test.dlpk", "--classes", scratch / "train.dlpk")
    for split in ("train", "test"):
        dlpack("unpack", scratch / f"{split}.dlpk", "-o", scratch / split)
    with dlpk.open(scratch / "train.dlpk") as dataset:
        return len(dataset.classes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="class folders, or an archive of them")
    parser.add_argument("test", type=Path, help="the same, held out")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)

    accuracies: dict[str, list[float]] = {name: [] for name in LOADERS}
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        classes = prepare(options.train, options.test, scratch)
        for seed in range(options.seeds):
            for name, make_loader in LOADERS.items():
                torch.manual_seed(seed)  # both loaders train the same initial weights
                network = make_network(classes)
                train(network, make_loader(scratch, True, seed), options.epochs)
                accuracies[name].append(percent_correct(network, make_loader(scratch, False, seed)))
                print(f"{name:<12} seed {seed}: {accuracies[name][-1]:.2f}%", flush=True)
    for name, runs in accuracies.items():
        print(f"{name:<12} mean {statistics.mean(runs):.2f}%, {min(runs):.2f} to {max(runs):.2f}")


if __name__ == "__main__":
    main()
