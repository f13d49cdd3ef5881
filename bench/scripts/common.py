"""What the benchmarks share. They find `dlpk` and `dlpack` as a user's program would."""

import operator
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path

MEAN = (0.485, 0.456, 0.406)
STD = (0.229, 0.224, 0.225)

# From a seed to the images per CPU-second of one run.
Contender = Callable[[int], float]


def dlpack(*arguments: str | Path) -> None:
    subprocess.run(["dlpack", *arguments, "--quiet"], check=True)


def compare(contenders: dict[str, Contender], repeats: int) -> None:
    """A machine's speed drifts, so runs are short, take turns, and are compared within a round."""
    names = list(contenders)
    rates: dict[str, list[float]] = {name: [] for name in names}
    for seed in range(repeats):
        first = seed % len(names)
        for name in names[first:] + names[:first]:
            rates[name].append(contenders[name](seed))
    for name, runs in rates.items():
        ratio = statistics.median(map(operator.truediv, runs, rates[names[0]]))
        spread = f"({min(runs):.0f} to {max(runs):.0f})"
        print(f"  {name:<22}{statistics.median(runs):6.0f} {spread:<16}{ratio:6.3f}x", flush=True)
