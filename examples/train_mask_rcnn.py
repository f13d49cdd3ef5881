"""Trains torchvision's Mask R-CNN from random weights, and scores it with pycocotools.

    dlpack build train2017 --labels instances_train2017.json -o train.dlpk
    dlpack build val2017 --labels instances_val2017.json -o val.dlpk
    python train_mask_rcnn.py train.dlpk val.dlpk instances_val2017.json

To try it without a GPU, add: --backbone resnet18 --size 128 --proposals 16 --batch-size 2 --steps 5
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import resnet_fpn_backbone

import dlpk

Batch = dict[str, Any]
Objects = dict[str, Tensor]  # of one image, by torchvision's names: boxes, labels, masks, scores
Result = dict[str, Any]  # one detection, in COCO's results format

FIRST_LABEL = 1  # torchvision keeps 0 for the background


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train", help="a pack with boxes and instance masks")
    parser.add_argument("val", help="another, with the same classes")
    parser.add_argument("annotations", help="the COCO file that val was built from")
    parser.add_argument("--backbone", default="resnet50", help="a ResNet's name in torchvision")
    parser.add_argument("--size", type=int, default=1024, help="the side of the model's input")
    parser.add_argument("--proposals", type=int, default=512, help="regions looked at in an image")
    parser.add_argument("--steps", type=int, default=180_000)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--learning-rate", type=float, default=0.02, help="for 16 images a step")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--output", default="mask_rcnn.pt", help="where the weights go")
    return parser.parse_args()


def make_loaders(options: argparse.Namespace) -> tuple[dlpk.Loader, dlpk.Loader]:
    """Both stop at `to_float`, because the model normalizes by itself."""
    size = options.size
    train = dlpk.torch.Loader(
        options.train,
        options.batch_size,
        pipeline=f"""
            scale_jitter(({size}, {size})) | random_crop({size}, pad_if_needed=true, fill=114)
            | hflip | to_float
            | filter_boxes(min_size=1, crowd=false) | remap(offset={FIRST_LABEL})
        """,
        fields=["image", "boxes", "box_labels", "instance_masks"],
        collate="list",  # a tensor for each image, without padded objects, as torchvision wants
        shuffle=True,
        epoch_size=options.steps * options.batch_size,  # one pass is the whole run
    )
    val = dlpk.torch.Loader(
        options.val,
        options.batch_size,
        pipeline=f"letterbox({size}) | to_float",
        fields=["image", "image_id", "matrix", "original_size"],
    )
    if val.dataset.classes != train.dataset.classes:
        raise SystemExit(f"the classes differ; build {options.val} with --classes {options.train}")
    return train, val


def make_model(options: argparse.Namespace, classes: int) -> nn.Module:
    backbone = resnet_fpn_backbone(
        backbone_name=options.backbone,
        weights=None,
        norm_layer=partial(nn.GroupNorm, 32),  # batch norm needs larger batches
        trainable_layers=5,
    )
    model: nn.Module = MaskRCNN(
        backbone,
        FIRST_LABEL + classes,
        min_size=options.size,  # the pipelines deliver this size, so the model resizes nothing
        max_size=options.size,
        rpn_post_nms_top_n_train=4 * options.proposals,
        rpn_post_nms_top_n_test=2 * options.proposals,
        box_batch_size_per_image=options.proposals,
        box_detections_per_img=min(100, options.proposals),
        box_score_thresh=0.001,  # doubtful detections cannot lower the AP, and may raise it
    )
    return model.to(options.device)


def targets_of(batch: Batch, device: str) -> list[Objects]:
    rows = zip(batch["boxes"], batch["box_labels"], batch["instance_masks"], strict=True)
    return [
        {"boxes": boxes.to(device), "labels": labels.to(device), "masks": masks.to(device)}
        for boxes, labels, masks in rows
    ]


def learn(model: nn.Module, loader: dlpk.Loader, options: argparse.Namespace) -> None:
    peak = options.learning_rate * options.batch_size / 16
    optimizer = torch.optim.SGD(model.parameters(), lr=peak, momentum=0.9, weight_decay=1e-4)
    steps = len(loader)
    warm_up = min(500, steps / 10)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / warm_up, 1 - step / steps)
    )
    model.train()
    for step, batch in enumerate(loader, start=1):
        images = [image.to(options.device) for image in batch["image"]]
        losses = model(images, targets_of(batch, options.device))
        loss = torch.stack(list(losses.values())).sum()
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        # From random weights, the first gradients are large enough to end the run in NaN.
        nn.utils.clip_grad_norm_(model.parameters(), max_norm=10, error_if_nonfinite=True)
        optimizer.step()
        schedule.step()
        if step % 100 == 0 or step in (1, steps):
            print(f"step {step} of {steps}: loss {loss.item():.3f}", flush=True)


def box_in_original(box: Tensor, matrix: Tensor, height: int, width: int) -> list[float]:
    """Undoes the pipeline for x1 y1 x2 y2, and gives COCO's x y width height."""
    corners = box.reshape(2, 2)
    corners = (corners - matrix[:, 2]) @ matrix[:, :2].inverse().T
    corners = corners.clamp(min=0).minimum(corners.new_tensor([width, height]))
    low, high = corners.amin(0), corners.amax(0)  # a flip swaps the corners
    return [*low.tolist(), *(high - low).tolist()]


def mask_in_original(mask: Tensor, matrix: Tensor, height: int, width: int) -> dict[str, Any]:
    """Looks up where each original pixel's centre went, and gives COCO's run lengths."""
    x, y = (torch.arange(side, device=mask.device) + 0.5 for side in (width, height))
    centres = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1)
    places = centres @ matrix[:, :2].T + matrix[:, 2]
    grid = 2 * places / places.new_tensor([mask.shape[-1], mask.shape[-2]]) - 1
    chances = nn.functional.grid_sample(
        mask[None], grid[None], padding_mode="border", align_corners=False
    )
    runs: dict[str, Any] = coco_mask.encode(np.asfortranarray(chances[0, 0].gt(0.5).cpu().numpy()))
    return runs


def detect(predict: Callable[[Batch], list[Objects]], loader: dlpk.Loader) -> list[Result]:
    """Takes detections back to the source's pixels by `matrix`, and to its ids by `class_ids`."""
    class_ids = loader.dataset.class_ids
    results = []
    for batch in loader:
        for row, found in enumerate(predict(batch)):
            matrix = batch["matrix"][row].to(found["boxes"].device)
            height, width = batch["original_size"][row].tolist()
            for i, label in enumerate(found["labels"].tolist()):
                results.append(
                    {
                        "image_id": int(batch["image_id"][row]),
                        "category_id": class_ids[label - FIRST_LABEL],
                        "score": float(found["scores"][i]),
                        "bbox": box_in_original(found["boxes"][i], matrix, height, width),
                        "segmentation": mask_in_original(found["masks"][i], matrix, height, width),
                    }
                )
    return results


def average_precision(results: list[Result], truth: COCO, kind: str) -> float:
    """The kind is "bbox" or "segm". pycocotools prints its whole table on the way."""
    if not results:  # which pycocotools cannot load
        return 0.0
    # Given a box, it would sort masks into small, medium and large by the box's area.
    shape = "bbox" if kind == "bbox" else "segmentation"
    names = ("image_id", "category_id", "score", shape)
    found = truth.loadRes([{name: result[name] for name in names} for result in results])
    scorer = COCOeval(truth, found, kind)
    scorer.evaluate()
    scorer.accumulate()
    scorer.summarize()
    return float(scorer.stats[0])


def main() -> None:
    options = parse_arguments()
    train, val = make_loaders(options)
    truth = COCO(options.annotations)
    model = make_model(options, len(train.dataset.classes))
    learn(model, train, options)
    torch.save(model.state_dict(), options.output)

    model.eval()
    with torch.no_grad():
        results = detect(lambda batch: model(batch["image"].to(options.device)), val)
    boxes, masks = (average_precision(results, truth, kind) for kind in ("bbox", "segm"))
    print(f"{len(results)} detections: box AP {boxes:.3f}, mask AP {masks:.3f}")


if __name__ == "__main__":
    main()
