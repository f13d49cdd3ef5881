"""The smallest sources that still reach every reader, as dicts of files."""

import gzip
import io
import json

import numpy as np
from support.annotating import coco_files, png, small_coco
from support.packing import picture, pictures, tar_bytes

MASK = png(np.eye(16, 24, dtype=np.uint8))


def formats():
    return {
        "cat/baseline.jpg": picture(0, size=(80, 32)),
        "cat/progressive.jpg": picture(1, progressive=True, orientation=6),
        "cat/plain.png": picture(2, kind="PNG"),
        "dog/lossy.webp": picture(3, kind="WEBP", orientation=6),
        "dog/lossless.webp": picture(4, kind="WEBP", lossless=True),
        "dog/rgb.jpg": picture(5, keep_rgb=True),
    }


def many_formats():
    return {
        "a.tif": picture(0, kind="TIFF", compression="tiff_lzw"),
        "b.gif": picture(1, kind="GIF"),
        "c.bmp": picture(2, kind="BMP"),
    }


def classes():
    return pictures("cat/a.jpg", "dog/é.jpg")


def coco():
    labels = small_coco()
    first, second = labels["annotations"]
    first |= {"segmentation": [[1, 2, 4, 2, 4, 6]], "keypoints": [1, 2, 2, 3, 4, 1], "area": 6}
    second |= {"segmentation": {"size": [16, 24], "counts": [4, 380]}, "iscrowd": 1}
    labels["categories"][0] |= {"keypoints": ["left_eye", "right_eye"], "skeleton": [[1, 2]]}
    # json-c's table grows at a twelfth member, and its text buffer at 32 bytes.
    labels["images"][0] = {f"unused{n}": n for n in range(10)} | labels["images"][0]
    labels["images"][1]["id"] = 2.0
    labels["categories"][1]["name"] = 12.5
    captions = {
        "images": labels["images"],
        "annotations": [{"id": 1, "image_id": 1, "caption": "a dog, " * 9}],
    }
    return coco_files(labels) | {"annotations/captions.json": json.dumps(captions)}


def voc():
    box = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>8</ymax></bndbox>"
    text = f"<annotation><object><name>dog</name>{box}</object></annotation>"
    declared = '<?xml version="1.0" encoding="ISO-8859-2"?>' + text.replace("dog", "kot ł")
    return pictures("JPEGImages/a.jpg", "JPEGImages/b.jpg") | {
        "Annotations/a.xml": text,
        "Annotations/b.xml": declared.encode("iso-8859-2"),
        "SegmentationClass/a.png": MASK,
        "ImageSets/Main/val.txt": "a\nb\n",
    }


def yolo():
    return pictures("images/train/a.jpg", "images/val/b.jpg", "images/val/c.jpg") | {
        "labels/train/a.txt": "0 0.5 0.5 0.2 0.2\n",
        "labels/val/b.txt": "1 0.1 0.1 0.5 0.1 0.5 0.5\n".encode("utf-16"),
        "data.yaml": "train: images/train\nval: [images/val]\nnames:\n  0: cat\n  1: dog\n",
    }


def bare_yolo():
    return pictures("e\u0301.jpg") | {"\u00e9.txt": "0 0.5 0.5 0.2 0.2\n", "classes.txt": "cat\n"}


def masks():
    return pictures("images/a.jpg") | {"masks/a.png": MASK}


def csv():
    rows = "file,label,xmin,ymin,xmax,ymax,note\na.jpg,café,1,2,3,4,x\nb.jpg,dog,1,2,3,4,\n"
    rows = rows.replace("\n", "\nc.jpg,none,,,,,\n", 1)
    return pictures("a.jpg", "b.jpg", "c.jpg") | {"boxes.csv": rows.encode("cp1252")}


def json_lines():
    rows = [
        {"file_name": "a.jpg", "labels": ["cat", "dog"], "text": "two", "more": {"weight": 0.5}},
        {"file_name": "b.jpg", "labels": ["dog"], "text": "one", "more": {"weight": None}},
    ]
    return pictures("a.jpg", "b.jpg") | {"metadata.jsonl": "\n".join(map(json.dumps, rows))}


def json_list():
    rows = [{"image": "a.jpg", "objects": {"bbox": [[1, 2, 3, 4]], "category": ["cat"]}}]
    return pictures("a.jpg") | {"rows.json": json.dumps(rows)}


def webdataset():
    array = io.BytesIO()
    np.save(array, np.arange(3))
    first = {"1.jpg": picture(0), "1.cls": b"0", "1.txt.gz": gzip.compress(b"a cat")}
    second = {"2.jpg": picture(1), "2.cls": b"1", "2.npy": array.getvalue(), "2.mask.png": MASK}
    return {"s-0.tar": tar_bytes(first), "s-1.tar": tar_bytes(second)}
