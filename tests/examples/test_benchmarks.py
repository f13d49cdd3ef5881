"""The timing scripts must keep running. Their figures are not judged here."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.packing import picture, write_tree

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("DLPK_SANITIZE")), reason="Python does not load an instrumented extension"
)

SCRIPTS = Path(__file__).resolve().parents[2] / "bench" / "scripts"


@pytest.fixture
def script(build):
    def run(name, *arguments):
        paths = {"PATH": f"{build}:{os.environ['PATH']}", "PYTHONPATH": str(build / "python")}
        done = subprocess.run(
            [sys.executable, SCRIPTS / name, *map(str, arguments), "--repeats", "1"],
            capture_output=True,
            text=True,
            env=os.environ | paths,
            timeout=600,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_filtering_makes_its_pack_and_counts_what_passes(script, tmp_path):
    output = script("filtering.py", tmp_path / "labels.dlpk", "--samples", 2000)
    assert re.findall(r"(\d+) pass", output) == ["6", "1000", "1998"]


def test_rates_runs_every_contender(script, build, tmp_path):
    pytest.importorskip("torchvision", minversion="0.20")
    images = write_tree(tmp_path / "images", {f"{n % 2}/{n}.jpg": picture(n) for n in range(4)})
    program = build / "bench" / "scripts" / "time_epoch"
    small = ["--megabytes", 0.001, "--epoch-size", 8]
    output = script("rates.py", images, *small, "--c-program", program)
    assert output.startswith("8 images")
    assert len(re.findall(r" [1-9]\d* \(\d+ to \d+\)", output)) == 7
