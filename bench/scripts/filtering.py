"""Times a filter on the class column of a large pack, which is made first if it is absent."""

import argparse
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import dlpk

CLASSES = 1000


def make_pack(path: Path, samples: int) -> None:
    """Labels alone, as a filter never reads an image."""
    names = [f"class{number}" for number in range(CLASSES)]
    with dlpk.Writer(path, {"label": "class"}, names) as writer:
        for number in range(samples):
            writer.add(label=number % CLASSES)


def select(path: Path, text: str) -> None:
    with dlpk.open(path) as dataset:
        dataset.select(text)


def first_batch(path: Path, text: str) -> None:
    with dlpk.Loader(path, 256, filter=text, shuffle=True, fields=["label"]) as loader:
        next(iter(loader))


def median_cpu_seconds(run: Callable[[Path, str], None], path: Path, text: str, runs: int) -> float:
    seconds = []
    for _ in range(runs):
        started = time.process_time()
        run(path, text)
        seconds.append(time.process_time() - started)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path, help="with a class field called label")
    parser.add_argument("--samples", type=int, default=10_000_000, help="of a new pack")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if not options.pack.exists():
        make_pack(options.pack, options.samples)

    with dlpk.open(options.pack) as dataset:
        print(f"{len(dataset)} samples: median CPU-seconds of {options.repeats} runs, from opening")
        for text in ("label in (0, 1, 2)", f"label < {len(dataset.classes) // 2}", "label != 0"):
            selecting = median_cpu_seconds(select, options.pack, text, options.repeats)
            loading = median_cpu_seconds(first_batch, options.pack, text, options.repeats)
            print(
                f"  {text:<20}{len(dataset.select(text)):>9} pass"
                f"   select {selecting:.3f}   first batch {loading:.3f}"
            )


if __name__ == "__main__":
    main()
