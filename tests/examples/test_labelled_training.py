"""The detection and segmentation scripts. They run in this process, which loads torch once."""

import importlib
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw
from pycocotools.coco import COCO

torch = pytest.importorskip("torch")

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("DLPK_SANITIZE")), reason="Python does not load an instrumented extension"
)

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def example(build, monkeypatch, tmp_path):
    """Imports a script as if it had been started with these arguments, in an empty folder."""
    monkeypatch.syspath_prepend(build / "python")
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RANK", "0")  # whatever started the tests must not shard the loaders
    monkeypatch.setenv("WORLD_SIZE", "1")
    torch.manual_seed(0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # more only spin while other tests run beside this one

    def load(name, *paths, options=""):
        arguments = [*map(str, paths), *options.split(), "--device", "cpu"]
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return importlib.import_module(name)

    yield load
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def instances(data):
    return data / "coco" / "annotations" / "instances_train2017.json"


@pytest.fixture(scope="module")
def coco(dlpack, data, instances, tmp_path_factory):
    pack = tmp_path_factory.mktemp("coco") / "coco.dlpk"
    dlpack("build", data / "coco" / "train2017", "--labels", instances, "-o", pack)
    return pack


def own_labels_as_detections(script, batch):
    for target in script.targets_of(batch, "cpu"):
        masks = target["masks"][:, None].float()
        yield {**target, "masks": masks, "scores": torch.ones(len(masks))}


@pytest.mark.parametrize(
    "geometry", ["letterbox(1024)", "resize((900, 1100)) | hflip | vflip | rotate90 | pad((7, 30))"]
)
def test_transformed_labels_score_as_perfect_detections(example, coco, instances, geometry):
    script = example("train_mask_rcnn")
    loader = script.dlpk.torch.Loader(
        coco,
        pipeline=f"{geometry} | filter_boxes(crowd=false) | remap(offset={script.FIRST_LABEL})",
        fields=["boxes", "box_labels", "instance_masks", "image_id", "matrix", "original_size"],
        collate="list",
        batch_size=3,
    )
    results = script.detect(lambda batch: own_labels_as_detections(script, batch), loader)
    truth = COCO(instances)
    assert len(results) == len(truth.getAnnIds(iscrowd=False))
    assert script.average_precision(results, truth, "bbox") > 0.999
    # Masks are drawn at one size and sampled at another, which changes the rims of tiny ones.
    assert script.average_precision(results, truth, "segm") > 0.95


def test_no_detections_score_nothing(example, instances):
    assert example("train_mask_rcnn").average_precision([], COCO(instances), "segm") == 0


def test_mask_rcnn_trains_and_is_scored(example, dlpack, data, coco, instances, capsys):
    few = json.loads(instances.read_text())
    few["images"] = few["images"][:3]
    ids = [image["id"] for image in few["images"]]
    few["annotations"] = [entry for entry in few["annotations"] if entry["image_id"] in ids]
    Path("val.json").write_text(json.dumps(few))
    dlpack("build", data / "coco" / "train2017", "--labels", "val.json", "-o", "val.dlpk")

    small = "--backbone resnet18 --size 128 --proposals 16 --batch-size 2 --steps 4"
    example("train_mask_rcnn", coco, "val.dlpk", "val.json", options=small).main()
    output = capsys.readouterr().out
    assert re.search(r"step 4 of 4: loss \d", output)
    assert re.search(r"[1-9]\d* detections: box AP 0\.\d+, mask AP 0\.\d+", output)
    assert all(weights.isfinite().all() for weights in torch.load("mask_rcnn.pt").values())


def paint_discs(folder, count, seed):
    """Noisy pictures of several shapes, with a disc of each class. The discs' rims are ignored."""
    random = np.random.default_rng(seed)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for number in range(count):
        width, height = random.integers(40, 72, 2)
        image = Image.fromarray(random.integers(60, 160, (height, width, 3), np.uint8))
        mask = Image.new("L", image.size)
        for label, colour in enumerate(["red", "green", "blue"], start=1):
            x, y = random.integers(0, [width - 20, height - 20])
            ImageDraw.Draw(image).ellipse([x, y, x + 20, y + 20], colour)
            ImageDraw.Draw(mask).ellipse([x, y, x + 20, y + 20], label, outline=255)
        image.save(folder / "images" / f"{number}.jpg", quality=95)
        mask.save(folder / "masks" / f"{number}.png")


def scores_in(output):
    return [float(score) for score in re.findall(r"mean IoU (\S+)", output)]


def test_the_segmentation_model_learns(example, dlpack, capsys):
    for seed, (split, count) in enumerate([("train", 64), ("val", 13)]):
        paint_discs(Path(split), count, seed)
        dlpack("build", f"{split}/images", "--masks", f"{split}/masks", "-o", f"{split}.dlpk")
    small = "--classes 4 --size 40 --width 8 --epochs 8 --batch-size 8 --learning-rate 0.03"
    example("train_segmentation", "train.dlpk", "val.dlpk", options=small).main()
    assert scores_in(capsys.readouterr().out)[-1] > 0.9


def test_the_segmentation_model_runs_on_real_masks(example, dlpack, data, capsys):
    dlpack("build", data / "masks", "-o", "masks.dlpk")
    small = "--classes 201 --size 48 --width 8 --epochs 3 --batch-size 4"
    example("train_segmentation", "masks.dlpk", "masks.dlpk", options=small).main()
    assert 0 < scores_in(capsys.readouterr().out)[-1] < 1


def test_ignored_pixels_and_absent_classes_do_not_count(example):
    script = example("train_segmentation")
    masks, guesses = torch.tensor([[0, 0, 1, 1, 255], [0, 1, 1, 1, 2]])
    confusion = script.count_pairs(guesses, masks, classes=3)
    assert script.mean_iou(confusion) == pytest.approx((1 / 2 + 2 / 3) / 2)
    assert script.mean_loss(torch.zeros(1, 3, 2, 2), torch.full((1, 2, 2), 255)) == 0
