"""Seeds for the targets on the library itself."""

import os
import random
import subprocess
import sys
from pathlib import Path

FILTERS = [
    'label in ("cat", "eel") and width >= 2',
    '"dog" not in box_labels or box_count > 1',
    'has(text) and not key like "*/?3*"',
    "weight <= 0.25 or image_id in [-1, -3, 18446744073709551615]",
    "width > height or (index != 3 and count(captions) == 2)",
    "iscrowd == true and `multi_label` not like 'd*'",
    "captions in ('one', 'caf\\é') or text < key",
    "boxes > 1e0 AND NOT (keypoints < weight) or has(mask) or has(pixels)",
    "label == 2 or 1 in multi_label or label >= box_labels",
]

# On pixels and classes, and then on pixels and objects.
CLASSIFYING = [
    "random_resized_crop(16, scale=(0.1, 1), ratio=(3/4, 4/3)) | hflip | normalize",
    "resize((9, 14), bicubic) | trivial_augment | erase(1, value=random) | mixup(0.2)",
    "resize(12, max_size=20) | center_crop(13) | one_of(mixup, cutmix(1)) | one_hot(smoothing=0.1)",
    "random_crop((7, 25), 3, true, 0, reflect) | color_jitter(0.9, 0.9, 0.9, 0.5) | blur",
    "pad((7, 2), padding_mode=symmetric) | resize([8, 8], antialias=False) | rand_augment(3)",
    "resize((4, 5)) | remap({'cat': 0, 1: 2}, default=1) | cutmix(num_classes=4)",
    "resize((11, 9)) | grayscale(0.5) | solarize(99) | posterize(3) | invert | sharpness(2.7)",
    "resize((20, 21)) | equalize | vflip | autocontrast | blur((3, 9), (1, 4)) | to_float",
    "center_crop(6) | normalize(0.5, (1, 2, 3)) | erase(1, value=-0.7) | pad(2, fill=0.3)",
    "random_resized_crop(8) | pad((0, 3, 5, 0), padding_mode=edge); resize((3, 2), nearest)",
]
DETECTING = [
    "letterbox((20, 27)) | affine(10, scale=(0.5, 1.5)) | box_format(cxcywh, normalized=true)",
    "mosaic((10, 15), center=(0.5, 1.5)) | affine(40, (0.1, 0.1), (0.5, 2), 30, bilinear) | hflip",
    "scale_jitter((24, 24), (0.5, 2)) | random_crop(12, 6, true, 77) | filter_boxes(2, 0.3)",
    "random_resize(2, 24, nearest) | rotate90 | pad((1, 2, 3, 4), fill=(9, 99, 199))",
    "filter_boxes(crowd=false, classes=('cat', 1)) | remap(source_ids) | box_format(xywh)",
    "one_of(invert, hflip | vflip(p=1), rotate90(1)) | mosaic(8, p=0.5) | center_crop(9)",
    "affine(180, center=(1, 2), fill=(1, 128, 255)) | remap(offset=1); hflip",
    "",
]

REMOTE = [
    "https://user:p%40ss@example.invalid:443/a b/%41.dlpk?x=1#y",
    "http://[::1]:80",
    "s3://bucket/part-?.dlpk",
    "<Contents><Key>a&amp;&#x41;&#8364;.dlpk</Key></Contents>",
    "\ufeff<a href=\"a%20b/\"> <a HREF = 'c&lt;'> <a href=d>",
    '[{"name": "a\\n\\u00e9\\ud83d\\udc08", "size": 1}, true]',
    "[default]\nregion = a ; b\r\n[profile 'a']\ns3 =\n  endpoint_url: c\ncredential_process = d #",
]


def make_requests():
    """Eight bytes of options come first, of which two pick how to collate and what to deliver."""
    chance = random.Random(1)
    for fields, texts in enumerate([CLASSIFYING, DETECTING]):
        for text in 2 * texts:
            options = bytearray(chance.randbytes(8))
            options[4:6] = chance.choice([1, 2]) * fields, fields
            yield bytes(options) + text.encode()


def main(root):
    seeds = {
        "filter": [text.encode() for text in FILTERS],
        "remote": [text.encode() for text in REMOTE],
        "pipeline": list(make_requests()),
        "gpu": list(make_requests()),
    }
    for target in [*seeds, "container", "jpeg", "state"]:
        (root / target).mkdir()
        for number, seed in enumerate(seeds.get(target, [])):
            (root / target / str(number)).write_bytes(seed)
    subprocess.run([Path(os.environ["DLPK_BUILD"]) / "make_seeds", root], check=True)


main(Path(sys.argv[1]))
