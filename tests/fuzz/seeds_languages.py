"""Seeds for the targets whose input is a line of text."""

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


def write(folder, texts):
    folder.mkdir(exist_ok=True)
    for number, text in enumerate(texts):
        (folder / str(number)).write_bytes(text.encode())


write(Path(sys.argv[1]) / "filter", FILTERS)
