"""Small datasets under the names that the docs use. A block that needs a new name adds it here.

Where one page means something else by a name, it gets the file called "PAGE NAME".
"""

import gzip
import json

import numpy as np
from docs.pages import ROOT
from support.annotating import png
from support.packing import picture, tar_bytes, zip_bytes

IMAGES = {"a": picture(0, (64, 48)), "b": picture(1, (64, 48))}
CLASSES = ["cat", "dog", "truck"]

# Each is built from these arguments.
PACKS = {
    "train.dlpk": "imagenet/train",
    "val.dlpk": "imagenet/val",
    "2023.dlpk": "imagenet/train",
    "2024.dlpk": "imagenet/val",
    "huge/a.dlpk": "imagenet/train",
    "coco.dlpk": "coco --split train",
    "voc.dlpk": "VOCdevkit/VOC2012",
}


def below(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def each(name, content=None):
    """A file for each image, by default the image itself. "{}" in the name is the image's."""
    return {name.format(stem): content or image for stem, image in IMAGES.items()}


def coco_json():
    box = {"bbox": [8, 8, 32, 24], "segmentation": [[8, 8, 40, 8, 40, 32]], "iscrowd": 0}
    images = [{"id": n, "file_name": f"{stem}.jpg"} for n, stem in enumerate(IMAGES)]
    objects = [
        {"id": n + 1, "image_id": n, "category_id": n + 1, **box} for n in range(len(IMAGES))
    ]
    categories = [{"id": n, "name": name} for n, name in enumerate(CLASSES, 1)]
    return json.dumps({"images": images, "annotations": objects, "categories": categories}).encode()


def class_folders():
    folders = {}
    for name in CLASSES:
        folders |= below(name, each("{}.jpg"))
    return {
        **below("imagenet/train", folders),
        **below("imagenet/val", folders),
        "val.tar.gz": tar_bytes(folders, "gz"),
        **each("photos/{}.jpg"),
        "photos.zip": zip_bytes(folders),
        "names.txt": "".join(f"class {n}\n" for n in range(40)).encode(),
    }


def coco():
    labels = {f"annotations/instances_{split}2017.json": coco_json() for split in ("train", "val")}
    export = {}
    for split in ("train", "valid"):
        export |= below(split, {**each("{}.jpg"), "_annotations.coco.json": coco_json()})
    return {
        **below("coco", {**each("train2017/{}.jpg"), **each("val2017/{}.jpg"), **labels}),
        **each("broken/{}.jpg"),
        "broken/instances.json": coco_json().replace(b"[8, 8, 32, 24]", b"[1, 2, 3]"),
        "train2017.zip": zip_bytes(each("train2017/{}.jpg")),
        "annotations_trainval2017.zip": zip_bytes(labels),
        "roboflow-export.zip": zip_bytes(export),
    }


MASK = png(np.eye(48, 64, dtype=np.uint8))


def masks():
    return {
        **each("dataset/images/{}.jpg"),
        **each("dataset/masks/{}.png", MASK),
        **each("truth/{}.png", MASK),
        **each("stuff/val2017/{}.png", MASK),
    }


def voc():
    corners = "<xmin>8</xmin><ymin>8</ymin><xmax>40</xmax><ymax>32</ymax>"
    xml = f"<annotation><object><name>cat</name><bndbox>{corners}</bndbox></object></annotation>"
    year = {
        **each("JPEGImages/{}.jpg"),
        **each("Annotations/{}.xml", xml.encode()),
        **each("SegmentationClass/{}.png", MASK),
        "ImageSets/Main/train.txt": b"a\nb\n",
        "ImageSets/Segmentation/val.txt": b"b\n",
    }
    kit = below("VOCdevkit/VOC2012", year)
    return {
        **kit,
        "VOCtrainval_11-May-2012.tar": tar_bytes(kit),
        **each("xml/{}.xml", xml.encode()),
    }


def yolo():
    files = {"data.yaml": b"train: images/train\nval: images/val\nnames: [cat, dog]\n"}
    for split in ("train", "val"):
        files |= each(f"images/{split}/{{}}.jpg")
        files |= each(f"labels/{split}/{{}}.txt", b"1 0.5 0.5 0.25 0.25\n")
    return {
        **below("pets", files),
        "configs/pets.yaml": b"path: ../pets\n" + files["data.yaml"],
        "yolo.md roboflow-export.zip": zip_bytes(files),
    }


def tables():
    captions = "".join(f'{{"file_name": "{stem}.jpg", "text": "A photo."}}\n' for stem in IMAGES)
    return {
        **each("train/{}.jpg"),
        "trainLabels.csv": b"id,label\na,cat\nb,dog\n",
        **each("val/{}.jpg"),
        "val.txt": b"a.jpg 0\nb.jpg 1\n",
        "synsets.txt": b"n01440764\nn01443537\n",
        **each("captioned-images/{}.jpg"),
        "captioned-images/metadata.jsonl": captions.encode(),
        "boxes.csv": b'file,bbox,species\na.jpg,"[8, 8, 32, 24]",cat\nb.jpg,"[2, 2, 9, 9]",dog\n',
    }


def other_loaders():
    beton = gzip.decompress((ROOT / "tests/golden/ffcv.beton.gz").read_bytes())
    shard = tar_bytes(sorted({**each("{}.jpg"), **each("{}.cls", b"1")}.items()))
    captioned = tar_bytes(sorted({**each("{}.jpg"), **each("{}.txt", b"A photo.")}.items()))
    return {
        **{f"train-{number:06}.tar": shard for number in range(147)},
        "shards/0.tar": shard,
        "img2dataset-output/00000.tar": captioned,
        "img2dataset-output/00000_stats.json": b"{}",
        "train.beton": beton.replace(b"\xff" * 8, bytes(8), 1),  # a label of -1 has no name
    }


def files():
    found = {}
    for kind in (class_folders, coco, masks, voc, yolo, tables, other_loaders):
        found |= kind()
    return found
