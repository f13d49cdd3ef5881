"""What the benchmarks share. They find `dlpk` and `dlpack` as a user's program would."""

import subprocess
from pathlib import Path

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)


def dlpack(*arguments: str | Path) -> None:
    subprocess.run(["dlpack", *arguments, "--quiet"], check=True)
