"""Real installs into fresh environments. They take minutes, so DLPK_TEST_INSTALL asks for them.

All share one compilation. `make test-bare` tries the routes that need their own, in a bare system.
"""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    not os.environ.get("DLPK_TEST_INSTALL"), reason="slow; set DLPK_TEST_INSTALL=1"
)
ROOT = Path(__file__).resolve().parents[2]
MAIN_JOB = ROOT / "tests/platforms/main_job.py"


def call(*command, cwd=None, **variables):
    # The make that runs these tests must not pass its settings on to the one that pip runs.
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    env |= {"CUDA_ARCHS": "ptx", "CFLAGS": "-O1"}  # which build the same files in less time
    return subprocess.run(
        command,
        cwd=cwd,
        env=env | variables,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )


def succeed(*command, **options):
    done = call(*command, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The project as its source distribution has it, which proves that to be complete."""
    folder = tmp_path_factory.mktemp("sdist")
    shutil.copytree(
        ROOT,
        folder / "checkout",
        ignore=shutil.ignore_patterns("build", "dist", ".*", "*.egg-info"),
    )
    succeed(sys.executable, "-m", "build", "--sdist", "--outdir", folder, folder / "checkout")
    (archive,) = folder.glob("dlpk-*.tar.gz")
    succeed("tar", "-xf", archive, cwd=folder)
    return folder / archive.name.removesuffix(".tar.gz")


@pytest.fixture
def programs(tmp_path):
    succeed(sys.executable, "-m", "venv", tmp_path / "venv")
    return tmp_path / "venv" / "bin"


@pytest.mark.parametrize("how", [["."], ["-e", "."]], ids=["plain", "editable"])
def test_pip_installs_the_package_and_the_command(source, programs, tmp_path, how):
    succeed(programs / "pip", "install", *how, cwd=source)
    succeed(programs / "python", MAIN_JOB, programs / "dlpack", cwd=tmp_path)
    installed = succeed(programs / "pip", "list", "--format=freeze").split()
    assert {line.split("==")[0] for line in installed} - {"pip", "setuptools"} == {"dlpk", "numpy"}


def test_the_source_package_lacks_no_file(source):
    if not (ROOT / ".git").exists():
        pytest.skip("only a checkout knows its files")
    tracked = succeed("git", "ls-files", "-z", cwd=ROOT).strip("\0").split("\0")
    assert [name for name in tracked if name[0] != "." and not (source / name).exists()] == []


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="the licences come from dpkg")
def test_the_wheel_carries_its_libraries_and_their_licences(source, tmp_path):
    succeed("make", "wheel", cwd=source)
    (wheel,) = source.glob("dist/dlpk-*-abi3-manylinux*.whl")
    if platform.libc_ver() == ("glibc", "2.36"):
        assert "manylinux_2_34" in wheel.name  # which Ubuntu 22.04 and RHEL 9 accept
    # With --target, as with --user, the package is not where the interpreter keeps its own.
    site = tmp_path / "site"
    succeed(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    job = succeed(sys.executable, MAIN_JOB, site / "bin/dlpack", cwd=tmp_path, PYTHONPATH=site)
    assert str(site) in job

    linked = succeed("ldd", site / "dlpk/dlpack", site / "dlpk/_native.abi3.so")
    found = re.findall(r"(\S+)\.so\S* => (.*)", linked)
    outside = {name for name, path in found if not path.startswith(str(site))}
    assert "libc" in outside
    assert outside <= {"libc", "libm", "libz", "libgcc_s", "libstdc++"}  # NumPy needs these too

    (licences,) = site.glob("*.dist-info/licenses/bundled")
    listed = re.findall(r"^(\S+)=", (licences / "README").read_text(), re.MULTILINE)
    assert {"libarchive", "libjpeg-turbo", "libwebp", "tiff", "xxhash"} <= set(listed)
    assert all((licences / f"{name}.copyright").stat().st_size > 0 for name in listed)


def test_a_missing_library_gets_advice(source, programs, tmp_path):
    no_libraries = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    done = call(programs / "pip", "install", ".", cwd=source, **no_libraries)
    assert done.returncode != 0
    assert "libjpeg-dev" in done.stdout and "run pip again" in done.stdout
