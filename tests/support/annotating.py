"""Small COCO datasets and masks, and what a pack holds of them."""

import io
import json

import numpy as np
from PIL import Image
from support.packing import picture, write_tree

from spec import reader


def png(array, mode=None, **options):
    image = Image.fromarray(np.asarray(array))
    if mode == "P":
        image.putpalette(bytes(range(255, -1, -1)) * 3)
    out = io.BytesIO()
    image.save(out, "PNG", **options)
    return out.getvalue()


def small_coco():
    """Two images of 24x16, with a dog in the first and a cat in the second."""
    return {
        "images": [
            {"id": 1, "file_name": "a.jpg", "width": 24, "height": 16},
            {"id": 2, "file_name": "b.jpg", "width": 24, "height": 16},
        ],
        "annotations": [
            {"id": 10, "image_id": 1, "category_id": 7, "bbox": [1, 2, 3.5, 4]},
            {"id": 11, "image_id": 2, "category_id": 3, "bbox": [0, 0, 24, 16]},
        ],
        "categories": [{"id": 7, "name": "dog"}, {"id": 3, "name": "cat"}],
    }


def coco_files(coco):
    text = coco if isinstance(coco, bytes) else json.dumps(coco).encode()
    return {
        "images/a.jpg": picture(0),
        "images/b.jpg": picture(1),
        "annotations/instances.json": text,
    }


class Packed:
    """A pack as the specification's reader sees it, and what the command said."""

    def __init__(self, path, said):
        pack = reader.Pack(path.read_bytes())
        self.path, self.said = path, said
        self.samples = {key.decode(): values for key, values in (pack[n] for n in range(len(pack)))}
        self.fields = [field.name for field in pack.fields]
        self.classes, self.metadata = pack.classes, dict(pack.metadata)

    def column(self, field):
        return [sample[field] for sample in self.samples.values()]


class Packer:
    """Packs paths, or a dict of files, in a folder of its own each time."""

    def __init__(self, dlpack, folder):
        self.dlpack, self.folder, self.count = dlpack, folder, 0

    def _run(self, source, options, status):
        self.count += 1
        if isinstance(source, dict):
            source = write_tree(self.folder / f"source{self.count}", source)
        out = self.folder / f"out{self.count}.dlpk"
        home = source if source.is_dir() else None
        return out, self.dlpack(
            "build", source, "-o", out, *options, status=status, cwd=home
        ).stderr

    def __call__(self, source, *options):
        return Packed(*self._run(source, options, 0))

    def refusal(self, source, *options):
        out, said = self._run(source, options, 1)
        assert not out.exists()
        return said
