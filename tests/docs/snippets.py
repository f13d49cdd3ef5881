"""Runs a block of Python among the names that the docs take for granted.

python -m docs.snippets SOURCE
python -m docs.snippets --expressions PIPELINE_OR_FILTER...
"""

import re
import sys
from types import SimpleNamespace
from unittest.mock import Mock

from docs.world import CLASSES, IMAGES

import dlpk

PIPELINE = "random_resized_crop(32) | hflip"


def given_names():
    """CuPy and JAX need a real GPU, so theirs only take the array as those libraries would."""
    framework = SimpleNamespace(from_dlpack=lambda array: array.__dlpack__())
    return {
        "dlpk": dlpk,
        "cupy": framework,
        "jax": SimpleNamespace(numpy=framework),
        "step": lambda *arguments: (None, Mock()),
        "state": None,
        "epochs": 2,
        "curriculum": lambda epoch: range(2 + epoch),
        "pipeline_for": lambda epoch: PIPELINE,
    }


def run(source, names):
    """A loader does little until it is used, so each that the block leaves is run for an epoch."""
    given = dict(names)
    exec(source.replace("pipeline=...", f"pipeline={PIPELINE!r}"), names)
    for name, value in names.items():
        if isinstance(value, dlpk.Loader) and value is not given.get(name):
            assert len(list(value)) == len(value) > 0


def run_without_torch(source):
    loader = dlpk.Loader("train.dlpk", 2, pipeline=PIPELINE, device="cuda")
    checkpoint = {"loader": loader.state_dict(), "epoch": 0}
    run(source, {**given_names(), "loader": loader, "checkpoint": checkpoint})


def run_expressions(lines):
    """On a pack with every field and class that the docs' pipelines and filters name."""
    fields = {"image": "image", "label": "class", "boxes": "boxes", "box_labels": "classes"}
    with dlpk.Writer(
        "all.dlpk", fields | {"text": "text?"}, [*CLASSES, "pizza", "couch"]
    ) as writer:
        for image in IMAGES.values():
            writer.add(image=image, label=0, boxes=[[8, 8, 40, 32]], box_labels=[1])
    dataset = dlpk.open("all.dlpk")
    for line in lines:
        if re.search(r"[<>]|==|!=| in \(| like |\bhas\(", line):
            dataset.select(line)
        else:
            labels = ["boxes", "box_labels"] if "box" in line or "mosaic" in line else ["label"]
            list(dlpk.Loader(dataset, 2, pipeline=line, fields=["image", *labels]))


if __name__ == "__main__":
    if sys.argv[1] == "--expressions":
        run_expressions(sys.argv[2:])
    else:
        run_without_torch(sys.argv[1])
