"""Compares a pretrained model's predictions through our validation pipeline and torchvision's."""

import argparse
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from common import dlpack
from torch.utils.data import DataLoader
from torchvision.datasets import ImageFolder
from torchvision.transforms import InterpolationMode, v2

import dlpk

BATCH_SIZE = 10


class Recipe(NamedTuple):
    side: int
    interpolation: str
    crop: int
    mean: tuple[float, ...]
    std: tuple[float, ...]

    def geometry(self) -> str:
        return f"resize({self.side}, interpolation={self.interpolation}) | center_crop({self.crop})"

    def pipeline(self) -> str:
        return f"{self.geometry()} | normalize(mean={self.mean}, std={self.std})"

    def transform(self) -> v2.Compose:
        return v2.Compose(
            [
                v2.Resize(self.side, InterpolationMode(self.interpolation)),
                v2.CenterCrop(self.crop),
                v2.PILToTensor(),
                v2.ToDtype(torch.float32, scale=True),
                v2.Normalize(self.mean, self.std),
            ]
        )


def recipes(model: torch.nn.Module) -> list[Recipe]:
    """The model's own, and torchvision's usual one."""
    config: Any = model.pretrained_cfg
    crop, mean, std = config["input_size"][-1], config["mean"], config["std"]
    return [
        Recipe(int(crop / config["crop_pct"]), config["interpolation"], crop, mean, std),
        Recipe(crop * 256 // 224, "bilinear", crop, mean, std),
    ]


def compare(model: torch.nn.Module, recipe: Recipe, folder: Path, pack: Path) -> None:
    ours = dlpk.torch.Loader(pack, BATCH_SIZE, pipeline=recipe.pipeline(), fields=["image", "key"])
    theirs = DataLoader(ImageFolder(folder, recipe.transform()), BATCH_SIZE)
    to_levels = 255 * torch.tensor(recipe.std).view(3, 1, 1)
    largest = mean_sum = 0.0
    differing = []
    for batch, (images, _) in zip(ours, theirs, strict=True):
        levels = (batch["image"] - images).abs() * to_levels
        largest = max(largest, float(levels.max()))
        mean_sum += float(levels.mean((1, 2, 3)).sum())
        found, expected = model(batch["image"]).argmax(1), model(images).softmax(1)
        for key, choice, chances in zip(batch["key"], found, expected, strict=True):
            if choice != chances.argmax():
                differing.append(
                    f"{key!r}: through torchvision our class has {chances[choice]:.1%} "
                    f"and the best {chances.max():.1%}"
                )

    total = len(ours.dataset)
    same = total - len(differing)
    print(recipe.geometry())
    print(f"  the same class for {same} of {total} images ({same / total:.1%})")
    print(f"  pixels differ by {mean_sum / total:.3f} levels on average, {largest:.0f} at most")
    for line in differing:
        print(f"  {line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, help="a folder of class folders")
    parser.add_argument("--model", default="resnet18.a1_in1k", help="its name in timm")
    options = parser.parse_args()

    model = timm.create_model(options.model, pretrained=True).eval()
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        pack = Path(scratch) / "images.dlpk"
        # ImageFolder does not turn photos upright.
        dlpack("build", options.images, "-o", pack, "--exif", "ignore")
        for recipe in recipes(model):
            compare(model, recipe, options.images, pack)


if __name__ == "__main__":
    main()
