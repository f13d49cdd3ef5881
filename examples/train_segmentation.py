"""Trains a small U-Net for semantic segmentation, and reports its mean intersection over union.

    dlpack build train/images --masks train/masks -o train.dlpk
    dlpack build val/images --masks val/masks -o val.dlpk
    python train_segmentation.py train.dlpk val.dlpk --classes 21

A mask holds a class number for each pixel. 255 marks pixels to ignore, and is also what the loader
pads masks with, so padding reaches neither the loss nor the score.
"""

import argparse

import torch
from torch import Tensor, nn

import dlpk

IGNORE = 255


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", help="a pack with the fields image and mask")
    parser.add_argument("val", help="another, whose masks use the same numbers")
    parser.add_argument("--classes", type=int, required=True, help="the highest number plus one")
    parser.add_argument("--size", type=int, default=256, help="the side of a crop")
    parser.add_argument("--width", type=int, default=32, help="channels of the first layer")
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--output", default="segmentation.pt", help="where the weights go")
    return parser.parse_args()


def make_loaders(options: argparse.Namespace) -> tuple[dlpk.Loader, dlpk.Loader]:
    """Every geometric step moves the mask with the image. Colour steps leave it alone."""
    size = options.size
    train = dlpk.torch.Loader(
        options.train,
        options.batch_size,
        pipeline=f"""
            random_resize({size * 3 // 4}, {size * 3 // 2})
            | random_crop({size}, pad_if_needed=true) | hflip
            | color_jitter(brightness=0.2, contrast=0.2) | normalize
        """,
        fields=["image", "mask"],
        as_tuple=True,
        shuffle=True,
    )
    val = dlpk.torch.Loader(
        options.val,
        options.batch_size,
        pipeline=f"resize({size}) | normalize",
        fields=["image", "mask"],
        as_tuple=True,
        collate="pad",  # whole images keep their shapes, and are padded to the batch's largest
    )
    return train, val


def convolution(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU())


class Level(nn.Module):
    """One level of the U: looks at half the resolution, and joins what it saw to its input."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        below = Level(2 * width, depth - 1) if depth > 1 else convolution(2 * width, 2 * width)
        self.coarse = nn.Sequential(convolution(width, 2 * width, stride=2), below)
        self.join = convolution(3 * width, width)

    def forward(self, fine: Tensor) -> Tensor:
        coarse = nn.functional.interpolate(self.coarse(fine), fine.shape[2:], mode="bilinear")
        joined: Tensor = self.join(torch.cat([fine, coarse], dim=1))
        return joined


def make_model(width: int, classes: int) -> nn.Module:
    return nn.Sequential(convolution(3, width), Level(width, depth=3), nn.Conv2d(width, classes, 1))


def mean_loss(scores: Tensor, masks: Tensor) -> Tensor:
    """Unlike torch's own mean, this is 0 and not NaN when every pixel is ignored."""
    total = nn.functional.cross_entropy(scores, masks, ignore_index=IGNORE, reduction="sum")
    return total / (masks != IGNORE).sum().clamp(min=1)


def count_pairs(guesses: Tensor, masks: Tensor, classes: int) -> Tensor:
    """The confusion matrix: pixels by true class, then by guessed class."""
    counted = masks != IGNORE
    pairs = masks[counted] * classes + guesses[counted]
    return torch.bincount(pairs, minlength=classes * classes).reshape(classes, classes)


def mean_iou(confusion: Tensor) -> float:
    """Over the classes that occur in the masks or in the guesses."""
    both = confusion.diagonal()
    either = confusion.sum(0) + confusion.sum(1) - both
    return float((both / either).nanmean())


def validate(model: nn.Module, loader: dlpk.Loader, classes: int, device: str) -> float:
    confusion = torch.zeros(classes, classes, dtype=torch.int64, device=device)
    model.eval()
    with torch.no_grad():
        for images, masks in loader:
            confusion += count_pairs(model(images.to(device)).argmax(1), masks.to(device), classes)
    model.train()
    return mean_iou(confusion)


def main() -> None:
    options = parse_arguments()
    device = options.device
    torch.manual_seed(0)
    train, val = make_loaders(options)
    model = make_model(options.width, options.classes).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=options.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, options.epochs * len(train))

    for epoch in range(options.epochs):
        for images, masks in train:
            loss = mean_loss(model(images.to(device)), masks.to(device))
            optimizer.zero_grad()
            torch.autograd.backward(loss)
            optimizer.step()
            schedule.step()
        score = validate(model, val, options.classes, device)
        print(f"epoch {epoch}: last loss {loss.item():.3f}, mean IoU {score:.3f}", flush=True)
    torch.save(model.state_dict(), options.output)


if __name__ == "__main__":
    main()
