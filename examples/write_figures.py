"""Writes a pack of generated pictures with boxes, polygons and keypoints.

python examples/write_figures.py figures.dlpk
dlpack preview figures.dlpk -o sheet.png --count 6 \
    --pipeline 'letterbox(320) | affine(degrees=15, scale=(0.9, 1.4), fill=114) | hflip'
"""

import argparse

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import dlpk

Points = NDArray[np.float64]

SIZE = (480, 360)
OUTLINES = {
    "tree": [(0, -9), (4, -2), (2, -2), (5, 4), (1, 4), (1, 7), (-1, 7), (-1, 4), (-5, 4)]
    + [(-2, -2), (-4, -2)],
    "house": [(0, -6), (7, 0), (5, 0), (5, 7), (-5, 7), (-5, 0), (-7, 0)],
    "walker": [(0, -9), (2, -7), (1, -5), (6, -8), (7, -7), (2, -2), (2, 1), (4, 8), (2, 8)]
    + [(0, 3), (-2, 8), (-4, 8), (-2, 1), (-2, -2), (-5, 1), (-6, 0), (-1, -5), (-2, -7)],
}
JOINTS = {
    "head": (0, -7),
    "chest": (0, -3),
    "hip": (0, 1),
    "left_hand": (6, -7),
    "right_hand": (-5, 0),
    "left_foot": (3, 7.5),
    "right_foot": (-3, 7.5),
}
FIELDS = {
    "image": "image",
    "boxes": "boxes",
    "box_labels": "classes",
    "polygons": "polygons",
    "keypoints": f"keypoints[{len(JOINTS)}]",
}
METADATA = {
    "keypoint_names": "\n".join(JOINTS),
    "flip_pairs": "3-4,5-6",
    "skeleton": "0-1,1-2,1-3,1-4,2-5,2-6",
}


def add_scene(writer: dlpk.Writer, random: np.random.Generator) -> None:
    sky_and_ground = np.array([[[110, 150, 200]], [[190, 205, 215]], [[110, 140, 90]]])
    corners = sky_and_ground + random.integers(-25, 25, (3, 3, 3))
    image = Image.fromarray(corners.astype(np.uint8)).resize(SIZE, Image.Resampling.BICUBIC)
    names = [str(name) for name in random.permutation(list(OUTLINES))]
    outlines: list[Points] = []
    keypoints = np.zeros((len(names), len(JOINTS), 3))
    for place, name in enumerate(names):
        scale = random.uniform(7, 11)
        centre = np.array([90 + 150 * place, random.uniform(130, 260)])
        outlines.append(np.array(OUTLINES[name]) * scale + centre)
        red, green, blue = random.integers(20, 120, 3).tolist()
        ImageDraw.Draw(image).polygon(outlines[-1].ravel().tolist(), fill=(red, green, blue))
        if name == "walker":
            keypoints[place, :, :2] = np.array(list(JOINTS.values())) * scale + centre
            keypoints[place, :, 2] = 2
    writer.add(
        image=image,
        boxes=[[*outline.min(0), *outline.max(0)] for outline in outlines],
        box_labels=names,
        polygons=[[outline] for outline in outlines],
        keypoints=keypoints,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes a pack of generated, labelled pictures.")
    parser.add_argument("output")
    parser.add_argument("--count", type=int, default=100)
    arguments = parser.parse_args()
    random = np.random.default_rng(0)
    with dlpk.Writer(
        arguments.output, fields=FIELDS, classes=list(OUTLINES), metadata=METADATA, encode="jpeg"
    ) as writer:
        for _ in range(arguments.count):
            add_scene(writer, random)


if __name__ == "__main__":
    main()
