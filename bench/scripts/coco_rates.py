"""Images per CPU-second on COCO, with boxes and with instance masks, against torchvision v2."""

import argparse
import contextlib
import json
import math
import os
import shutil
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, Literal, NamedTuple

import torch
from common import Contender, compare, dlpack
from torch.utils.data import DataLoader
from torchvision.datasets import CocoDetection, wrap_dataset_for_transforms_v2
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import v2

import dlpk.torch

SIDE = 512
PIPELINE = f"random_resized_crop({SIDE}) | hflip | filter_boxes(min_size=1)"


class Testbed(NamedTuple):
    folder: Path
    labels: Path
    pack: Path
    images: int
    options: argparse.Namespace


def make_testbed(options: argparse.Namespace, scratch: Path) -> Testbed:
    """Real copies, of the images that have objects: torchvision's sanitizer fails on the others."""
    source = json.loads((options.coco / f"annotations/instances_{options.split}.json").read_text())
    objects: dict[int, list[dict[str, Any]]] = {}
    for entry in source["annotations"]:
        objects.setdefault(entry["image_id"], []).append(entry)
    originals = [image for image in source["images"] if image["id"] in objects]
    files = [options.coco / options.split / image["file_name"] for image in originals]
    copies = math.ceil(options.megabytes * 1e6 / sum(file.stat().st_size for file in files))

    folder, labels, pack = scratch / "images", scratch / "instances.json", scratch / "coco.dlpk"
    folder.mkdir()
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for number, (image, file) in enumerate(list(zip(originals, files, strict=True)) * copies):
        shutil.copyfile(file, folder / f"{number}{file.suffix}")
        images.append({**image, "id": number, "file_name": f"{number}{file.suffix}"})
        for entry in objects[image["id"]]:
            annotations.append({**entry, "id": len(annotations), "image_id": number})
    labels.write_text(json.dumps({**source, "images": images, "annotations": annotations}))
    dlpack("build", folder, "--labels", labels, "-o", pack)
    os.sync()  # or the copies would be written out during the timings
    return Testbed(folder, labels, pack, len(images), options)


def our_rate(bed: Testbed, masks: bool, collate: Literal["stack", "list"], seed: int) -> float:
    """One epoch, from opening to closing."""
    started = time.process_time()
    with dlpk.torch.Loader(
        bed.pack,
        bed.options.batch_size,
        pipeline=PIPELINE,
        fields=["image", "boxes", "box_labels", *(["instance_masks"] if masks else [])],
        collate=collate,
        shuffle=True,
        seed=seed,
        threads=bed.options.threads,
    ) as loader:
        images = sum(map(lambda batch: len(batch["image"]), loader))
    return images / (time.process_time() - started)


def torchvision_rate(bed: Testbed, masks: bool, on_tensors: bool) -> Contender:
    """Spares torchvision the JSON file, worker processes, and stacking or padding anything."""
    steps = [
        v2.RandomResizedCrop(SIDE),
        v2.RandomHorizontalFlip(),
        *([] if on_tensors else [v2.PILToTensor()]),
        v2.SanitizeBoundingBoxes(min_size=1),
    ]
    with contextlib.redirect_stdout(None):
        dataset = CocoDetection(bed.folder, str(bed.labels), transforms=v2.Compose(steps))
    if on_tensors:
        dataset._load_image = lambda number: decode_image(
            str(bed.folder / dataset.coco.imgs[number]["file_name"]), ImageReadMode.RGB
        )
    keys = ["boxes", "labels", *(["masks"] if masks else [])]
    loader = DataLoader(
        wrap_dataset_for_transforms_v2(dataset, keys),
        bed.options.batch_size,
        shuffle=True,
        collate_fn=list,
    )

    def rate(seed: int) -> float:
        torch.manual_seed(seed)
        started = time.process_time()
        images = sum(map(len, islice(loader, bed.options.torchvision_batches)))
        return images / (time.process_time() - started)

    return rate


def contenders(bed: Testbed, masks: bool) -> dict[str, Contender]:
    """The first is the baseline."""
    return {
        "torchvision, tensors": torchvision_rate(bed, masks, on_tensors=True),
        "torchvision, Pillow": torchvision_rate(bed, masks, on_tensors=False),
        "dlpk, lists": partial(our_rate, bed, masks, "list"),
        "dlpk, padded": partial(our_rate, bed, masks, "stack"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coco", type=Path, help="the folder of annotations/ and the split's images")
    parser.add_argument("--split", default="train2017")
    parser.add_argument("--megabytes", type=float, default=250, help="copy them up to this size")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--threads", type=int, default=1, help="of our loader")
    parser.add_argument("--torchvision-batches", type=int, default=8, help="in each of its runs")
    options = parser.parse_args()
    torch.set_num_threads(1)  # as in a DataLoader's workers

    with tempfile.TemporaryDirectory() as scratch:
        bed = make_testbed(options, Path(scratch))
        print(f"{bed.images} images in {bed.pack.stat().st_size / 1e6:.0f} MB")
        for title, masks in [("boxes", False), ("boxes and instance masks", True)]:
            print(f"{title}: median images per CPU-second of {options.repeats} runs")
            compare(contenders(bed, masks), options.repeats)


if __name__ == "__main__":
    main()
