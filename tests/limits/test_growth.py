"""The script that measures growth must keep running. Its figures are not judged here."""

import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "bench/scripts/growth.py"


@pytest.mark.uninstrumented
@pytest.mark.parametrize("only", [["--only=yolo"], pytest.param([], marks=pytest.mark.full_size)])
def test_growth_has_a_row_for_each_step(capped, build, only):
    said = capped(sys.executable, SCRIPT, "--build", build, "--scale=0.002", *only, megabytes=2048)
    assert "| yolo | 40 | build |" in said
