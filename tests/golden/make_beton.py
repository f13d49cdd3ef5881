"""Has FFCV write ffcv.beton.gz, which tests/pack/test_beton.py reads.

    PYTHONPATH=FFCV_SOURCE python tests/golden/make_beton.py

This needs FFCV's Python modules and what they import, but not its compiled extension, which only
the loader calls. The file is gzipped because FFCV fills its pages of 2 MiB with zeroes.
"""

import gzip
import sys
import tempfile
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

COUNT = 5


def pixels(number):
    y, x = np.mgrid[: 16 + number, : 24 + 2 * number]
    return np.stack([4 * x + 20 * number, 8 * y, 200 - 2 * x - 2 * y], axis=-1).astype(np.uint8)


def sample(number):
    return {
        "image": pixels(number),
        "blob": np.arange(number, dtype=np.uint8),
        "label": 7 * number - 1,
        "raw": pixels(number)[:3, :5],
        "weight": number / 3,
        "meta": {"name": f"é{number}"},
        "a_name_past_sixteen_bytes": np.arange(6, dtype=np.float32).reshape(2, 3) + number,
        "index": np.array([number, -number], dtype=np.int16),
        "swapped": np.array([number, 258], dtype=">u2"),
        "wave": np.array([number + 1j], dtype=np.complex64),
    }


def main():
    sys.modules["ffcv.libffcv"] = MagicMock()
    import torch
    from ffcv import fields
    from ffcv.writer import MIN_PAGE_SIZE, DatasetWriter

    kinds = [
        fields.RGBImageField(write_mode="jpg", jpeg_quality=95),
        fields.BytesField(),
        fields.IntField(),
        fields.RGBImageField(write_mode="raw"),
        fields.FloatField(),
        fields.JSONField(),
        fields.NDArrayField(np.dtype("float32"), (2, 3)),
        fields.TorchTensorField(torch.int16, (2,)),
        fields.NDArrayField(np.dtype(">u2"), (2,)),
        fields.NDArrayField(np.dtype("complex64"), (1,)),
    ]
    samples = [sample(number) for number in range(COUNT)]
    rows = [tuple({**s, "index": torch.from_numpy(s["index"])}.values()) for s in samples]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "ffcv.beton"
        named = dict(zip(samples[0], kinds, strict=True))
        DatasetWriter(str(path), named, MIN_PAGE_SIZE, num_workers=1).from_indexed_dataset(rows)
        packed = gzip.compress(path.read_bytes(), mtime=0)
    Path(__file__).with_name("ffcv.beton.gz").write_bytes(packed)


if __name__ == "__main__":
    main()
