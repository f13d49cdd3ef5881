"""Runs tests/faults/sweep.c. A place in the code fails once in a whole test file, however many
runs pass through it; with DLPK_TEST_LONG=1 every call of every run fails."""

import os
import subprocess

import pytest
from faults.sources import coco, formats, many_formats
from support.label_files import as_bytes
from support.packing import read_tree, write_tree

SANITIZE = os.environ.get("DLPK_SANITIZE", "")
# Without a time zone, mktime() replaces a block of its own each time, which looks like a leak.
# The sweep counts leaks itself, run by run.
ENVIRONMENT = {"TZ": "UTC0", "ASAN_OPTIONS": "abort_on_error=1:detect_leaks=0:quarantine_size_mb=8"}
# After one failure, the C library takes that locale for missing until the process ends.
# The other is called by a sanitizer as it starts a thread.
SPARED = ("newlocale", "pthread_getattr_np")


class Sweeper:
    """Works in a folder of its own, where a run may change only what is in out/."""

    def __init__(self, program, dlpack, folder, sites):
        self.program, self.command, self.folder, self.sites = program, dlpack, folder, sites
        self.out = folder / "out"
        self.out.mkdir()

    def write(self, files, into="in"):
        return write_tree(self.folder / into, as_bytes(files))

    def dlpack(self, *arguments, **options):
        return self.command(*arguments, cwd=self.folder, **options)

    def inputs(self):
        return {k: v for k, v in read_tree(self.folder).items() if not k.startswith("out/")}

    def __call__(self, *arguments, spare=(), env=None):
        """Gives what the run without a fault printed."""
        options = [] if os.environ.get("DLPK_TEST_LONG") else ["--sites", self.sites]
        options += [word for name in (*SPARED, *spare) for word in ("--spare", name)]
        before = self.inputs()
        done = subprocess.run(
            [self.program, *map(str, [*options, *arguments])],
            cwd=self.folder,
            capture_output=True,
            text=True,
            errors="replace",
            env={**os.environ, **ENVIRONMENT, **(env or {})},
        )
        assert done.returncode == 0, done.stderr
        assert self.inputs() == before
        print(done.stdout.split("\n")[0])
        return done.stdout


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    return tmp_path_factory.mktemp("faults") / "sites"


@pytest.fixture
def sweep(build, dlpack, tmp_path, sites):
    if "thread" in SANITIZE:
        pytest.skip("ThreadSanitizer needs the allocator to itself")
    return Sweeper(build / "tests/faults/sweep", dlpack, tmp_path, sites)


@pytest.fixture(scope="session")
def packs(dlpack, tmp_path_factory):
    """A folder with some small packs."""
    folder = tmp_path_factory.mktemp("packs")
    sources = {"formats": formats(), "objects": coco(), "foreign": many_formats()}
    for name, files in sources.items():
        write_tree(folder / name, as_bytes(files))
        dlpack("build", name, "-o", f"{name}.dlpk", cwd=folder)
    dlpack("build", "formats", "-o", "raw.dlpk", "--encode", "raw", cwd=folder)
    for part in ("0/2", "1/2"):
        dlpack("build", "formats", "-o", "parts", "--part", part, cwd=folder)
    content = bytearray((folder / "formats.dlpk").read_bytes())
    content[content.index(b"IDAT")] ^= 1
    (folder / "damaged.dlpk").write_bytes(content)
    (folder / "cut.dlpk").write_bytes(content[: len(content) * 2 // 3])
    return folder
