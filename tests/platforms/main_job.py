"""Packs and loads with an installed dlpack, in the current folder: main_job.py COMMAND

It needs only NumPy. The pictures are those of a golden pack.
"""

import importlib.metadata
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np

import dlpk

ROOT = Path(__file__).resolve().parents[2]


def dlpack(*arguments):
    subprocess.run([sys.argv[1], *arguments], check=True)


assert importlib.metadata.version("dlpk") == dlpk.__version__
assert {"py.typed", "_native.pyi"} <= {path.name for path in Path(dlpk.__file__).parent.iterdir()}

dlpack("unpack", ROOT / "tests/golden/v1-images.dlpk", "-o", "pictures")
with tarfile.open("pictures.tar.gz", "w:gz") as archive:
    archive.add("pictures")
dlpack("build", "pictures.tar.gz", "-o", "train.dlpk")
dlpack("verify", "--deep", "train.dlpk")

jpeg, _, png, webp = (batch["image"][0] for batch in dlpk.Loader("train.dlpk", batch_size=1))
y, x = np.mgrid[:96, :128]
ramp = np.stack([x, 2 * y, x + y])
assert np.abs(jpeg - ramp).mean() < 3
assert np.array_equal(png, ramp[:, :16, :24]) and np.array_equal(webp, png)

pipeline = "random_resized_crop(224) | hflip | normalize"
(batch,) = dlpk.Loader("train.dlpk", batch_size=4, shuffle=True, pipeline=pipeline)
assert batch["image"].shape == (4, 3, 224, 224) and sorted(batch["label"]) == [0, 0, 1, 1]
print(f"packed and loaded with {Path(dlpk.__file__).parent}")
