"""Runs programs under caps that a refusal which comes too late would break."""

import os
import resource
import subprocess

import pytest
from support.packing import write_tree

SANITIZED = bool(os.environ.get("DLPK_SANITIZE"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("full_size") and not os.environ.get("DLPK_TEST_FULL_SIZE"):
        pytest.skip("it takes gigabytes or many seconds; set DLPK_TEST_FULL_SIZE=1")
    if item.get_closest_marker("uninstrumented") and SANITIZED:
        pytest.skip("a sanitizer cannot run under a cap on memory, and would only slow this down")


@pytest.fixture
def capped(tmp_path):
    """Runs a program in `tmp_path`, checks its exit status and returns all that it printed."""

    def run(*command, status=0, megabytes=256, seconds=10, disk_megabytes=64, env=None):
        caps = {resource.RLIMIT_CPU: seconds, resource.RLIMIT_FSIZE: disk_megabytes << 20}
        if not SANITIZED:
            caps[resource.RLIMIT_DATA] = megabytes << 20

        def set_caps():
            for kind, cap in caps.items():
                resource.setrlimit(kind, (cap, cap))

        done = subprocess.run(
            list(map(str, command)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            cwd=tmp_path,
            env=os.environ | (env or {}),
            preexec_fn=set_caps,
            timeout=1200,
        )
        assert done.returncode == status, done.stdout[-2000:]
        return done.stdout

    return run


@pytest.fixture
def pack(capped, build, tmp_path):
    """Packs the folder `in` with these files into out.dlpk, or else the only file if it is an
    archive. With `refused`, that must fail with those words and leave nothing."""

    def run(files, *options, refused=None, **caps):
        write_tree(tmp_path / "in", files)
        first = next(iter(files))
        source = f"in/{first}" if ".tar" in first or ".zip" in first else "in"
        command = [build / "dlpack", "build", source, "-o", "out.dlpk", "-f", "-j2", *options]
        (tmp_path / "out.dlpk").unlink(missing_ok=True)
        said = capped(*command, status=1 if refused else 0, **caps)
        if refused:
            assert refused in said and "dlpack: in/" in said, said
            assert os.listdir(tmp_path) == ["in"]
        return said

    return run
