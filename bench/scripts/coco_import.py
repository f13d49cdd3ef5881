"""Packs a generated COCO file of train2017's size, and prints the time and memory that it took.

    python bench/scripts/coco_import.py build/dlpack

The images are links to one blank JPEG, so the figures are those of the annotations.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT = 640, 480
POLYGONS_PER_IMAGE = 860 / 118
CATEGORY_IDS = range(1, 161, 2)


def make_shape(rng: random.Random) -> str:
    """An annotation's geometry, with as many digits as COCO's and a few more points."""
    points = [
        (round(rng.uniform(0, WIDTH), 2), round(rng.uniform(0, HEIGHT), 2))
        for _ in range(rng.randint(6, 50))
    ]
    xs, ys = zip(*points, strict=True)
    box = [min(xs), min(ys), round(max(xs) - min(xs), 2), round(max(ys) - min(ys), 2)]
    shape = {
        "segmentation": [[number for point in points for number in point]],
        "area": box[2] * box[3] / 2,
        "iscrowd": 0,
        "bbox": box,
    }
    return json.dumps(shape, separators=(",", ":"))[1:-1]


def generate(folder: Path, image_count: int) -> Path:
    rng = random.Random(0)
    (folder / "train2017").mkdir(parents=True)
    Image.new("L", (WIDTH, HEIGHT)).save(folder / ".blank.jpg", optimize=True)
    images = []
    for number in range(image_count):
        name = f"{number:012}.jpg"
        (folder / "train2017" / name).symlink_to("../.blank.jpg")
        images.append({"file_name": name, "height": HEIGHT, "width": WIDTH, "id": number})

    shapes = [make_shape(rng) for _ in range(10_000)]
    path = folder / "instances_train2017.json"
    with path.open("w") as file:
        file.write(f'{{"images":{json.dumps(images)},"annotations":[')
        for number in range(round(image_count * POLYGONS_PER_IMAGE)):
            file.write(
                f'{"," if number else ""}{{{rng.choice(shapes)},"id":{number},'
                f'"image_id":{rng.randrange(image_count)},'
                f'"category_id":{rng.choice(CATEGORY_IDS)}}}'
            )
        categories = [{"id": number, "name": f"class {number}"} for number in CATEGORY_IDS]
        file.write(f'],"categories":{json.dumps(categories)}}}')
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dlpack", type=Path, help="the command")
    parser.add_argument("--images", type=int, default=118_000)
    parser.add_argument("--scratch", type=Path, help="a folder with 1.5 GB free")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=options.scratch) as scratch:
        source = Path(scratch, "coco")
        size = generate(source, options.images).stat().st_size
        start = time.monotonic()
        build = subprocess.Popen([options.dlpack, "build", source, "-o", Path(scratch, "out.dlpk")])
        _, status, usage = os.wait4(build.pid, 0)
        seconds = time.monotonic() - start
    if status != 0:
        raise SystemExit("the build failed")
    print(
        f"{size / 1e6:.0f} MB of JSON: {seconds:.1f} s, "
        f"{usage.ru_utime + usage.ru_stime:.1f} CPU-seconds, "
        f"{usage.ru_maxrss * 1024 / 1e6:.0f} MB of memory at most"
    )


if __name__ == "__main__":
    main()
