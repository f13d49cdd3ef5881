"""Each folder includes only those that docs/architecture.md allows it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CORE = {"base", "format", "codec", "transform"}
MAY_INCLUDE = {
    "base": set(),
    "format": {"base"},
    "codec": {"base"},
    "transform": {"base"},
    "loader": CORE,
    "pack": CORE,
    "unpack": CORE | {"loader"},
    "bench": CORE | {"loader", "pack", "unpack"},
    "cli": CORE | {"loader", "pack", "unpack", "bench"},
    "python": set(),
    "examples": set(),
}


def includes(files):
    """Each pair of a file and a header that it takes from a folder of the project."""
    files = [path for path in files if path.suffix in (".c", ".h", ".cu")]
    assert files
    return [
        (str(path.relative_to(ROOT)), header)
        for path in files
        for header in re.findall(r'^\s*#\s*include "(\w+/[^"]+)"', path.read_text(), re.M)
    ]


@pytest.mark.parametrize("room", MAY_INCLUDE)
def test_a_folder_includes_only_those_below_it(room):
    allowed = MAY_INCLUDE[room] | {room}
    found = includes((ROOT / room).rglob("*"))
    assert [pair for pair in found if pair[1].split("/")[0] not in allowed] == []


def test_the_writer_in_the_library_needs_no_source():
    found = includes((ROOT / "pack").iterdir())
    assert [pair for pair in found if pair[1].startswith("pack/sources/")] == []


def test_transforms_use_no_files_and_no_threads():
    found = includes((ROOT / "transform").rglob("*"))
    assert [pair for pair in found if re.search(r"base/.*(file|thread|crew)", pair[1])] == []
