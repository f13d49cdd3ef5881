"""`make install`, and what a plain `make` says on a machine that lacks a library."""

import os
import re
import shlex
import subprocess

import pytest
from PIL import Image

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("DLPK_SANITIZE")), reason="sanitizer builds are not installed"
)


def run(*command, env=None, **options):
    # The options of a make that runs these tests are not meant for the one that they start.
    env = {**os.environ, "MAKEFLAGS": "", **(env or {})}
    return subprocess.run(command, capture_output=True, text=True, env=env, **options)


def output_of(*command, **options):
    done = run(*command, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def make(pytestconfig, build):
    root = pytestconfig.rootpath
    return ["make", "-s", "-C", root, f"BUILD={os.path.relpath(build, root)}", "LDCONFIG="]


@pytest.fixture(scope="module")
def prefix(make, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "my prefix"
    output_of(*make, "install", f"PREFIX={folder}")
    return folder


def pkg_config(prefix, *options):
    env = {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    return shlex.split(output_of("pkg-config", *options, "dlpk", env=env))


@pytest.mark.parametrize("static", [False, True])
def test_a_c_program_builds_and_runs(prefix, pytestconfig, tmp_path, static):
    flags = pkg_config(prefix, "--cflags", "--libs", *["--static"] * static)
    if static:
        flags[flags.index("-ldlpk")] = "-l:libdlpk.a"
    source = pytestconfig.rootpath / "examples" / "write.c"
    output_of("cc", "-std=c11", "-Wall", "-Werror", source, *flags, "-o", tmp_path / "write")
    env = {} if static else {"LD_LIBRARY_PATH": str(prefix / "lib")}
    output_of(tmp_path / "write", tmp_path / "out.dlpk", env=env)
    output_of(prefix / "bin" / "dlpack", "verify", tmp_path / "out.dlpk")


def test_the_cpp_trainer_builds_and_learns(prefix, pytestconfig, tmp_path):
    root, command = pytestconfig.rootpath, prefix / "bin" / "dlpack"
    flags = ["-std=c++11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    flags += pkg_config(prefix, "--cflags", "--libs")
    output_of("c++", root / "examples/train.cpp", *flags, cwd=tmp_path)
    for colour in "red", "green", "blue", "white":
        (tmp_path / "pictures" / colour).mkdir(parents=True)
        Image.new("RGB", (40, 30), colour).save(tmp_path / "pictures" / colour / "a.jpg")
    output_of(command, "build", tmp_path / "pictures", "-o", tmp_path / "a.dlpk")
    env = {"LD_LIBRARY_PATH": str(prefix / "lib")}
    log = output_of(tmp_path / "a.out", tmp_path / "a.dlpk", env=env)
    losses = [float(loss) for loss in re.findall(r": 4 images, loss (.*)", log)]
    assert len(losses) == 10 and losses[-1] < 0.5 * losses[0]
    assert pkg_config(prefix, "--modversion")[0] in output_of(command, "--version").split()


def test_destdir_stages_the_files_and_uninstall_removes_them(make, tmp_path):
    places = [f"DESTDIR={tmp_path}", "PREFIX=/opt/dlpack"]
    output_of(*make, "install", *places)
    lib = tmp_path / "opt" / "dlpack" / "lib"
    assert os.readlink(lib / "libdlpk.so") == "libdlpk.so.0"
    assert (lib / "libdlpk.so.0").is_file()
    assert str(tmp_path) not in (lib / "pkgconfig" / "dlpk.pc").read_text()
    output_of(*make, "uninstall", *places)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_make_names_the_libraries_that_it_misses(make, tmp_path):
    hidden = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    done = run(*make, f"BUILD={tmp_path}", env=hidden)
    assert done.returncode != 0
    assert "libjpeg-dev" in done.stderr
    assert list(tmp_path.iterdir()) == []
