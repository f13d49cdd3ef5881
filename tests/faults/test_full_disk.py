"""A real disk that fills up: a small tmpfs, in a mount namespace of its own."""

import os
import subprocess
from pathlib import Path

import pytest
from support.packing import picture, read_tree, write_tree

MEGABYTE = 1 << 20
FILES = {f"cat/{n}.jpg": picture(n) + bytes([n]) * MEGABYTE for n in range(9)}
ADVICE = "No space left on device; free some space"


class Disk:
    def __init__(self, folder):
        self.folder = folder

    def leave(self, size):
        """Fills all but `size` bytes, counting what is there already."""
        with open(self.folder / "ballast", "wb") as ballast:
            free = os.statvfs(self.folder)
            os.posix_fallocate(ballast.fileno(), 0, free.f_bavail * free.f_frsize - size)

    def make_room(self):
        (self.folder / "ballast").unlink()

    def files(self):
        self.make_room()
        return read_tree(self.folder)


@pytest.fixture
def disk(tmp_path):
    place = tmp_path / "disk"
    place.mkdir()
    script = 'mount -t tmpfs -o size=24m none "$0" && echo mounted && read -r end'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, place]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system lets no tmpfs be mounted in a namespace")
        yield Disk(Path(f"/proc/{holder.pid}/root{place}"))


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return write_tree(tmp_path_factory.mktemp("source"), FILES)


@pytest.fixture(scope="module")
def pack(dlpack, source, tmp_path_factory):
    path = tmp_path_factory.mktemp("pack") / "a.dlpk"
    dlpack("build", source, "-o", path)
    return path


@pytest.mark.parametrize("room, keeps_some", [(0, False), (7 * MEGABYTE, True)])
def test_a_build_spares_the_old_pack_and_resumes(dlpack, disk, source, pack, room, keeps_some):
    out = disk.folder / "a.dlpk"
    out.write_bytes(b"what was there")
    disk.leave(room)
    command = ("build", source, "-o", out, "--force", "--resume", "--on-error", "skip")
    for _ in range(2):
        assert ADVICE in dlpack(*command, status=1).stderr
    files = disk.files()
    assert files.pop("a.dlpk") == b"what was there"
    assert list(files) == ["a.dlpk.partial"] * keeps_some
    assert ("resumed" in dlpack(*command).stderr) == keeps_some
    assert read_tree(disk.folder) == {"a.dlpk": pack.read_bytes()}


def test_a_repair_leaves_nothing_behind(dlpack, disk, pack):
    disk.leave(5 * MEGABYTE)
    assert ADVICE in dlpack("repair", pack, "-o", disk.folder / "b.dlpk", status=1).stderr
    assert disk.files() == {}


def test_unpack_leaves_only_whole_files(dlpack, disk, pack):
    disk.leave(3 * MEGABYTE)
    said = dlpack("unpack", pack, "-o", disk.folder, status=1).stderr
    assert ADVICE in said and "after 2 whole files" in said
    files = disk.files()
    assert len(files) == 2 and all(FILES[name] == content for name, content in files.items())


@pytest.mark.parametrize("limit", [(), ("--cache-size", "1G")])
def test_reading_outlasts_the_caches_disk(dlpack, disk, pack, nginx, tmp_path, limit):
    disk.leave(5 * MEGABYTE)
    for name in ("cold", "warm"):
        options = ("-o", tmp_path / name, "--cache-dir", disk.folder / "cache", *limit)
        said = dlpack("unpack", nginx.url_of(pack), *options).stderr
        assert read_tree(tmp_path / name) == FILES
        # Without a limit, the cache stops short of filling the disk. With one, the command may
        # end before a write fails, as bytes are handed over first and cached afterwards.
        assert limit or ADVICE not in said


def test_a_cache_on_a_full_disk_gives_a_warning(dlpack, disk, pack, nginx):
    disk.leave(0)
    options = ("--cache-dir", disk.folder / "cache", "--cache-size", "1G")
    done = dlpack("ls", nginx.url_of(pack), *options)
    assert len(done.stdout.splitlines()) == len(FILES) and ADVICE in done.stderr
