"""Trains an image classifier with Lightning, and resumes where it was stopped.

    python train_lightning.py train.dlpk val.dlpk

It uses every GPU, or as many processes as --devices says. Kill the job at any moment and start it
again, with any number that divides --batch-size: it goes on from the last checkpoint, in mid-epoch.
"""

import argparse
from pathlib import Path
from typing import Any

import lightning
import torch
import torchvision
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import nn

import dlpk


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", help="a pack with the fields image and label")
    parser.add_argument("val", help="another, with the same classes")
    parser.add_argument("--devices", default="auto", help="how many processes to start")
    parser.add_argument("--model", default="resnet18", help="its name in torchvision")
    parser.add_argument("--size", type=int, default=224, help="the side of a crop")
    parser.add_argument("--epochs", type=int, default=90)
    parser.add_argument("--batch-size", type=int, default=256, help="over all processes")
    parser.add_argument("--learning-rate", type=float, default=0.1, help="for 256 images a step")
    parser.add_argument("--checkpoint-folder", type=Path, default=Path("checkpoints"))
    parser.add_argument("--checkpoint-every", type=int, default=500, metavar="STEPS")
    return parser.parse_args()


class Classifier(lightning.LightningModule):
    def __init__(self, options: argparse.Namespace, classes: int) -> None:
        super().__init__()
        self.options = options
        self.network = torchvision.models.get_model(options.model, num_classes=classes)

    def configure_optimizers(self) -> OptimizerLRScheduler:
        rate = self.options.learning_rate * self.options.batch_size / 256
        optimizer = torch.optim.SGD(self.parameters(), lr=rate, momentum=0.9, weight_decay=1e-4)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, self.options.epochs)
        return [optimizer], [schedule]

    def training_step(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        scores = self.network(batch["image"])
        losses = nn.functional.cross_entropy(scores, batch["label"], reduction="none")
        return (losses * batch["valid"]).mean()  # padding adds nothing to the loss

    def on_validation_epoch_start(self) -> None:
        self.counts = torch.zeros(2, dtype=torch.int64, device=self.device)

    def validation_step(self, batch: dict[str, torch.Tensor]) -> None:
        """Counts right answers and samples. Padding is not `valid`, so both are exact."""
        right = self.network(batch["image"]).argmax(1) == batch["label"]
        self.counts += torch.stack([(right & batch["valid"]).sum(), batch["valid"].sum()])

    def on_validation_epoch_end(self) -> None:
        right, total = self.trainer.strategy.reduce(self.counts, reduce_op="sum").tolist()
        self.print(f"epoch {self.current_epoch}: accuracy {right / total:.2%} ({right} of {total})")

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["batch_size"] = self.options.batch_size

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Lightning resumes its count of steps, so larger ones would end the epoch too early.
        if checkpoint["batch_size"] != self.options.batch_size:
            raise SystemExit(f"to resume, keep --batch-size {checkpoint['batch_size']}")


def make_loaders(options: argparse.Namespace, processes: int) -> tuple[dlpk.Loader, dlpk.Loader]:
    """The processes need not exist yet: a loader looks its rank up when it is first used."""
    size = options.size
    batch_size, rest = divmod(options.batch_size, processes)
    if rest:
        raise SystemExit(f"--batch-size must be a multiple of the {processes} processes")
    train = dlpk.torch.Loader(
        options.train,
        batch_size,
        pipeline=f"random_resized_crop({size}) | hflip | normalize",
        shuffle=True,
        pad_last=True,  # batch norm does badly on a last batch of one or two
    )
    val = dlpk.torch.Loader(
        options.val,
        batch_size,
        pipeline=f"resize({size * 8 // 7}) | center_crop({size}) | normalize",
    )
    if val.dataset.classes != train.dataset.classes:
        raise SystemExit(f"the classes differ; build {options.val} with --classes {options.train}")
    return train, val


def main() -> None:
    options = parse_arguments()
    saver = ModelCheckpoint(
        options.checkpoint_folder,
        "last",
        every_n_train_steps=options.checkpoint_every,
        enable_version_counter=False,
    )
    trainer = lightning.Trainer(
        devices=options.devices,
        max_epochs=options.epochs,
        callbacks=[saver],
        logger=False,
        num_sanity_val_steps=0,
    )
    train, val = make_loaders(options, trainer.world_size)
    model = Classifier(options, len(train.dataset.classes))

    # Lightning keeps the loader's state in its checkpoints.
    last = options.checkpoint_folder / "last.ckpt"
    trainer.fit(model, train, val, ckpt_path=last if last.exists() else None)
    trainer.save_checkpoint(last)


if __name__ == "__main__":
    main()
