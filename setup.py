"""Has the Makefile build the extension and the command, so that the flags live in one place."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Command, Extension, setup
from setuptools.command.build_ext import build_ext


def make(target):
    """Builds a file of the build folder, and returns its path."""
    env = {**os.environ, "PYTHON": sys.executable}
    check = ["sh", "scripts/install-packages", "--check", "build", "python"]
    if subprocess.run(check, env=env).returncode != 0:
        sys.exit("Install those packages, then run pip again.")
    path = f"build/{target}"
    jobs = len(os.sched_getaffinity(0))
    subprocess.run(["make", f"-j{jobs}", "BUILD=build", "SANITIZE=", path], env=env, check=True)
    return path


def install(source, target):
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


class BuildExtension(build_ext):
    def build_extension(self, extension):
        install(make("python/dlpk/_native.abi3.so"), self.get_ext_fullpath(extension.name))


class BuildCommand(Command):
    """The command is installed as the C program that it is, so it starts without Python."""

    def initialize_options(self):
        self.build_dir = None

    def finalize_options(self):
        self.set_undefined_options("build", ("build_scripts", "build_dir"))

    def get_source_files(self):
        return self.distribution.scripts

    def run(self):
        install(make("dlpack"), Path(self.build_dir, "dlpack"))


setup(
    version=re.search(r'define DLPK_VERSION "(.*)"', Path("include/dlpk.h").read_text("utf-8"))[1],
    ext_modules=[Extension("dlpk._native", ["python/native/module.c"], py_limited_api=True)],
    scripts=["cli/main.c"],
    cmdclass={"build_ext": BuildExtension, "build_scripts": BuildCommand},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
