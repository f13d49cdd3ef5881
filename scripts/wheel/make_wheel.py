"""Makes the source package, and a wheel that carries its libraries: make_wheel.py COMMAND FOLDER

Setuptools builds a plain wheel, and auditwheel copies the libraries into it. The launcher that
auditwheel would give the command fails after `pip install --user`, so ours is put in first.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# Debian's packages whose code is compiled or linked into the programs themselves.
BUILT_IN = ("libarchive-dev", "libexpat1-dev", "libstb-dev", "libxxhash-dev")
COMMON_LICENCE = re.compile(r"/usr/share/common-licenses/[\w.+-]*\w")
NOTICE = """\
Beside dlpack, this wheel holds code from the Debian packages below. Each has a licence of its own,
which is in this folder. `apt-get source NAME=VERSION` fetches their sources.

"""


def run(*command: str | Path) -> str:
    tools = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(command, env=os.environ | {"PATH": tools}, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}{done.stderr}{' '.join(map(str, command))} failed")
    return done.stdout


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


@contextmanager
def opened(wheel: Path) -> Iterator[Path]:
    """Gives the wheel's files as a folder, and afterwards makes the wheel anew from that."""
    with tempfile.TemporaryDirectory() as scratch:
        run("wheel", "unpack", "--dest", scratch, wheel)
        files = only(Path(scratch), "*")
        yield files
        wheel.unlink()
        run("wheel", "pack", "--dest-dir", wheel.parent, files)


def place_command(files: Path, command: Path) -> None:
    shutil.copy(command, files / "dlpk" / "dlpack")
    shutil.copyfile(Path(__file__).with_name("launcher.py"), only(files, "*.data/scripts/dlpack"))


def package_of(library: Path, originals: list[Path]) -> str:
    """The Debian package that a copy came from. Auditwheel has put a hash into its name."""
    name = re.sub(r"-[0-9a-f]{8}\.", ".", library.name, count=1)
    original = next(path for path in originals if path.name == name)
    # With a merged /usr, dpkg may know the file by either of two paths.
    search = ["dpkg-query", "--search", "*" + str(original).removeprefix("/usr")]
    owner = subprocess.run(search, capture_output=True, text=True).stdout.partition(": ")[0]
    if not owner:
        sys.exit(f"{original} is from no Debian package, so its licence is unknown; use Debian's")
    return owner


def add_licences(files: Path, command: Path) -> None:
    originals = [Path(path).resolve() for path in re.findall(r"=> (/.*) \(0x", run("ldd", command))]
    packages = {package_of(library, originals) for library in (files / "dlpk.libs").iterdir()}
    folder = only(files, "*.dist-info") / "licenses" / "bundled"
    folder.mkdir()
    columns = "--showformat=${source:Package} ${source:Version} ${Package}\n"
    rows = map(str.split, run("dpkg-query", "--show", columns, *packages, *BUILT_IN).splitlines())
    sources = set()
    for source, version, package in rows:
        sources.add(f"{source}={version}\n")
        terms = Path("/usr/share/doc", package, "copyright")
        if not terms.exists():
            sys.exit(f"{terms} is missing; install {package} again, with its documentation")
        shutil.copyfile(terms, folder / f"{source}.copyright")
        for common in map(Path, COMMON_LICENCE.findall(terms.read_text(errors="replace"))):
            if common.exists():
                shutil.copyfile(common, folder / common.name)
    (folder / "README").write_text(NOTICE + "".join(sorted(sources)))


def main() -> None:
    command, output = map(Path, sys.argv[1:])
    if not shutil.which("dpkg-query"):
        sys.exit("The libraries' licences come from dpkg, so build the wheel on Debian or Ubuntu.")
    output.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        plain, full = Path(scratch, "plain"), Path(scratch, "full")
        run("pyproject-build", "--no-isolation", "--sdist", "--wheel", "--outdir", plain)
        with opened(only(plain, "*.whl")) as files:
            place_command(files, command)
        run("auditwheel", "repair", "--strip", "--wheel-dir", full, only(plain, "*.whl"))
        with opened(only(full, "*.whl")) as files:
            add_licences(files, command)
        for made in only(plain, "*.tar.gz"), only(full, "*.whl"):
            print(shutil.copy(made, output))


if __name__ == "__main__":
    main()
