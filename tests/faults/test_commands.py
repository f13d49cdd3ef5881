"""Each allocation and system call of the commands that read packs fails in turn."""

import pytest
from support.packing import picture


def test_the_sweep_meets_faults(sweep, packs):
    sweep.sites = sweep.folder.with_suffix(".sites")
    assert int(sweep("info", packs / "raw.dlpk").split()[0]) > 30


@pytest.mark.parametrize("name, status", [("parts", 0), ("damaged.dlpk", 1), ("cut.dlpk", 1)])
def test_verify(sweep, packs, name, status):
    sweep("--status", status, "verify", packs / name, "--deep", "--threads", "2")


def test_verify_on_threads_that_share_the_chunks(sweep):
    sweep.write({f"{n}.jpg": picture(n) + bytes(3 << 20) for n in range(3)})
    sweep.dlpack("build", "in", "-o", "a.dlpk")
    sweep("verify", "a.dlpk", "--threads", "2")


@pytest.mark.parametrize("name", ["parts", "damaged.dlpk", "cut.dlpk"])
def test_repair(sweep, packs, name):
    sweep.write({"a.dlpk": "what was there"}, "out")
    sweep("repair", packs / name, "-o", "out/a.dlpk", "--force")


def test_repair_never_replaces_its_input(sweep, packs):
    sweep.write({"a.dlpk": (packs / "damaged.dlpk").read_bytes()}, "out")
    sweep("--status", 1, "repair", "out/a.dlpk", "-o", "out/a.dlpk", "--force")


@pytest.mark.parametrize("layout", ["webdataset", "coco", "voc", "yolo"])
def test_exports(sweep, packs, layout):
    sweep("unpack", packs / "objects.dlpk", "-o", "out/a", "--to", layout)


@pytest.mark.parametrize("name", ["formats", "foreign", "raw"])
def test_unpack(sweep, packs, name):
    sweep.write({"cat/baseline.jpg": "what was there"}, "out")
    sweep("unpack", packs / f"{name}.dlpk", "-o", "out", "--force", "--filter", "index < 3")


def test_unpack_never_replaces_a_pack_nor_a_file_unasked(sweep, packs):
    sweep.write({"dog/rgb.jpg": (packs / "raw.dlpk").read_bytes()}, "out")
    assert "is a pack" in sweep("--status", 1, "unpack", packs / "parts", "-o", "out", "--force")
    sweep.write({"dog/rgb.jpg": "what was there"}, "out")
    assert "exists" in sweep("--status", 1, "unpack", packs / "parts", "-o", "out")


def test_listing_and_previewing(sweep, packs):
    sweep("info", packs / "parts", "--json")
    sweep("ls", packs / "objects.dlpk", "--json", "--filter", "box_labels in ('dog')")
    sweep("preview", packs / "objects.dlpk", "-o", "out/a.png", "--count", "1", "-q")
