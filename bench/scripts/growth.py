"""Measures processor time and peak memory at a usual size and at ten times it.

    make all python build/tests/format/write_parts
    python bench/scripts/growth.py [--only samples parts ...]

Each step runs in a process of its own. What grows in proportion shows 10x or less.
"""

import argparse
import io
import multiprocessing
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import coco_import
from PIL import Image

# A step is a command, or Python code. That is timed from after its imports.
PYTHON = """import time, dlpk
started = time.process_time()
{}
print(time.process_time() - started)"""
BUILD = "dlpack build -q -o a.dlpk "
VERIFY = "dlpack verify -q a.dlpk"
BOX = "<object><name>c</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax>"


def first_batch(options: str) -> str:
    return f"next(iter(dlpk.Loader('a.dlpk', {options})))"


def jpeg(width: int = 8, height: int = 8) -> bytes:
    out = io.BytesIO()
    Image.effect_noise((max(width // 8, 1), max(height // 8, 1)), 60).convert("RGB").resize(
        (width, height), Image.Resampling.BILINEAR
    ).save(out, "JPEG", optimize=width < 100)
    return out.getvalue()


def write_tar(members: Iterable[tuple[str, bytes]]) -> None:
    """As tarfile would, but several times as fast."""
    blank = tarfile.TarInfo().tobuf(tarfile.USTAR_FORMAT)
    blank = blank[:124] + bytes(11) + blank[135:148] + b" " * 8 + blank[156:]
    with open("a.tar", "wb") as tar:
        for name, content in members:
            path, size = name.encode(), b"%011o" % len(content)
            checksum = b"%06o\0 " % (sum(blank[100:265]) + sum(path) + sum(size))
            tar.write(path + blank[len(path) : 124] + size + blank[135:148] + checksum)
            tar.write(blank[156:] + content + bytes(-len(content) % 512))
        tar.write(bytes(1024))


def with_labels(image: str, label: str, content: str) -> Callable[[int], None]:
    def make(count: int) -> None:
        picture = jpeg()

        def members() -> Iterator[tuple[str, bytes]]:
            for number in range(count):
                yield image.format(number, number % 1000), picture
                if label:
                    yield label.format(number), content.encode()

        write_tar(members())

    return make


def make_table(count: int) -> None:
    with_labels("{}.jpg", "", "")(count)
    rows = "".join(f"{number}.jpg,c{number % 1000}\n" for number in range(count))
    Path("a.csv").write_text(f"file,label\n{rows}")


def make_frames(count: int) -> None:
    """Videos whose frames share their names. A third of those that the table names are absent."""
    names, picture = [f"v{n // 20}/{n % 20}.jpg" for n in range(count)], jpeg()
    write_tar((name, picture) for number, name in enumerate(names) if number % 3)
    Path("a.csv").write_text("file,label\n" + "".join(f"{name},c\n" for name in names))


def make_crowd(count: int) -> None:
    rows = (f"0 {n % 89 / 99:.3f} {n % 83 / 99:.3f} .9 .9 .5 .95\n" for n in range(count))
    write_tar([("images/a.jpg", jpeg(640, 480)), ("labels/a.txt", "".join(rows).encode())])


def make_wide(count: int) -> None:
    with_labels("{}.jpg", "", "")(200)
    header = ",".join(f"f{number}" for number in range(count))
    rows = "".join(f"{number}.jpg{',0.5' * count}\n" for number in range(200))
    Path("a.csv").write_text(f"file,{header}\n{rows}")


class Case(NamedTuple):
    usual: int
    make: Callable[[int], object]  # the input, in the working folder
    steps: dict[str, str]


CASES = {
    "samples": Case(
        1_281_167,
        int,
        {
            "write": "pack_many a.dlpk {}",
            "open": "dlpk.open('a.dlpk')",
            "first batch": first_batch("256, shuffle=True"),
            "by chunks": first_batch("256, shuffle='chunks'"),
            "filter": "dlpk.open('a.dlpk').select('label < 500')",
            "verify": VERIFY,
        },
    ),
    "files": Case(20_000, with_labels("c{1}/{0}.jpg", "", ""), {"build": BUILD + "a.tar"}),
    "webdataset": Case(20_000, with_labels("{}.jpg", "{}.cls", "1"), {"build": BUILD + "a.tar"}),
    "table": Case(20_000, make_table, {"build": BUILD + "a.tar --labels a.csv"}),
    "frames": Case(20_000, make_frames, {"build": BUILD + "a.tar --labels a.csv --missing skip"}),
    "voc": Case(
        20_000,
        with_labels(
            "JPEGImages/{}.jpg",
            "Annotations/{}.xml",
            f"<annotation>{BOX}</bndbox></object></annotation>",
        ),
        {"build": BUILD + "a.tar"},
    ),
    "yolo": Case(
        20_000,
        with_labels("images/{}.jpg", "labels/{}.txt", "0 .5 .5 .5 .5"),
        {"build": BUILD + "a.tar"},
    ),
    "coco": Case(
        11_800,
        lambda count: coco_import.generate(Path("coco"), count),
        {"build": BUILD + "coco", "filter": "dlpk.open('a.dlpk').select('box_labels == 3')"},
    ),
    "objects": Case(
        10_000,
        make_crowd,
        {
            "build": BUILD + "a.tar",
            "first batch": first_batch("1, pipeline='random_resized_crop(224) | hflip'"),
            "masks": first_batch("1, pipeline='resize(24)', fields=['instance_masks']"),
            "export": "dlpack unpack -q a.dlpk -o out --to coco",
        },
    ),
    "classes": Case(
        21_841,
        with_labels("c{0}/a.jpg", "", ""),
        {
            "build": BUILD + "a.tar",
            "open": "dlpk.open('a.dlpk').classes",
            "balanced": first_batch("256, weights='balanced'"),
            "merge": "dlpack build -q a.dlpk a.dlpk -o b.dlpk",
        },
    ),
    "fields": Case(
        400,
        make_wide,
        {"build": BUILD + "a.tar --labels a.csv", "first batch": first_batch("64")},
    ),
    "parts": Case(
        1000,
        lambda count: os.mkdir("a.dlpk"),
        {
            "write": "write_parts a.dlpk {}",
            "open": "dlpk.open('a.dlpk')",
            "epoch": "list(dlpk.Loader('a.dlpk', 256, shuffle='chunks', io='pread'))",
            "verify": VERIFY,
            "join": "dlpack build -q a.dlpk -o b.dlpk",
        },
    ),
    "pixels": Case(
        12_000_000,
        lambda count: Path("a.jpg").write_bytes(jpeg(side := round(count**0.5), side)),
        {
            "build": BUILD + "a.jpg",
            "first batch": first_batch("1, pipeline='resize(224)', threads=1"),
            "verify --deep": VERIFY + " --deep",
        },
    ),
}


def measure(step: str) -> tuple[float, float]:
    """Seconds of the processors, and megabytes."""
    is_python = "dlpk." in step
    command = [sys.executable, "-c", PYTHON.format(step)] if is_python else step.split()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout
        printed = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        raise SystemExit(f"this failed: {step}")
    seconds = float(printed) if is_python else usage.ru_utime + usage.ru_stime
    return seconds, usage.ru_maxrss * 1024 / 1e6


def run(case: Case, size: int, scratch: Path | None) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        os.chdir(folder)
        # A child starts with its parent's peak memory, so this process must stay small.
        maker = multiprocessing.get_context("fork").Process(target=case.make, args=(size,))
        maker.start()
        maker.join()
        if maker.exitcode != 0:
            raise SystemExit("the input could not be made")
        return [measure(step.format(size)) for step in case.steps.values()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=list(CASES), default=list(CASES))
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--scale", type=float, default=1, help="of the usual sizes")
    parser.add_argument("--scratch", type=Path, help="a folder with 5 GB free")
    options = parser.parse_args()
    build, scratch = options.build.resolve(), options.scratch and options.scratch.resolve()
    programs = [build, build / "bench/scripts", build / "tests/format", os.environ["PATH"]]
    os.environ.update(PATH=":".join(map(str, programs)), PYTHONPATH=str(build / "python"))

    print("| What | Usual size | Step | CPU-s | at 10x | Growth | Peak MB | at 10x |")
    print("|---" * 8 + "|")
    for name in options.only:
        case = CASES[name]
        usual = max(round(case.usual * options.scale), 1)
        small, large = (run(case, size, scratch) for size in (usual, 10 * usual))
        for step, (seconds, peak), (more, higher) in zip(case.steps, small, large, strict=True):
            print(
                f"| {name} | {usual:,} | {step} | {seconds:.3f} | {more:.3f} |"
                f" {more / max(seconds, 1e-6):.1f}x | {peak:.0f} | {higher:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
