"""Each allocation and system call of a build fails in turn. Bad samples are skipped throughout, so
a fault that is taken for one shows as a pack that differs."""

import gzip
import subprocess
import tarfile
from pathlib import Path

import pytest
import zstandard
from faults import sources
from support.packing import picture, tar_bytes, zip_bytes

BUILD = ("-o", "out/a.dlpk", "--quiet", "--threads", "1", "--on-error", "skip")


@pytest.mark.parametrize(
    "kind, options",
    [
        ("classes", ()),
        ("formats", ("--filter", "width > 16")),
        ("many_formats", ()),
        ("coco", ("--max-side", "12")),
        ("voc", ("--split", "val")),
        ("yolo", ("--split", "val")),
        ("bare_yolo", ()),
        ("masks", ("--max-side", "12")),
        ("csv", ()),
        ("json_lines", ()),
        ("json_list", ("--labels", "in/rows.json")),
        ("webdataset", ()),
    ],
)
def test_each_kind_of_source(sweep, kind, options):
    sweep.write(getattr(sources, kind)())
    assert "Skipped" not in sweep("build", "in", *BUILD, *options)


@pytest.mark.parametrize(
    "kind, path", [("coco", "annotations/instances.json"), ("yolo", "data.yaml")]
)
def test_a_label_file_as_the_source(sweep, kind, path):
    sweep.write(getattr(sources, kind)())
    sweep("build", f"in/{path}", *BUILD, *(("--split", "val") if kind == "yolo" else ()))


@pytest.mark.parametrize("encode", ["baseline", "jpeg", "webp", "webp-lossless", "raw"])
def test_each_encoding(sweep, encode):
    sweep.write({"a.jpg": picture(progressive=True, orientation=6)})
    sweep("build", "in", *BUILD, "--encode", encode, "--exif", "ignore")


def test_shrinking_in_each_format(sweep):
    sweep.write(sources.formats())
    sweep("build", "in", *BUILD, "--max-side", "8")


@pytest.mark.parametrize(
    "packing", ["tar", "tar.gz", "tar.bz2", "tar.xz", "tar.zst", "zip", "nested.tar"]
)
def test_each_kind_of_archive(sweep, packing):
    files = sources.classes()
    if packing == "tar.zst":
        archive = zstandard.compress(tar_bytes(files))
    elif packing == "zip":
        archive = zip_bytes(files)
    elif packing == "nested.tar":
        archive = tar_bytes({"a.tar": tar_bytes(files), "b.zip": zip_bytes(files)})
    else:
        files["dog/link.jpg"] = (tarfile.LNKTYPE, "cat/a.jpg")
        files["dog/soft.jpg"] = (tarfile.SYMTYPE, "../cat/a.jpg")
        archive = tar_bytes(files, packing[4:], **({"preset": 0} if "xz" in packing else {}))
    sweep.write({f"a.{packing}": archive})
    assert "Skipped" not in sweep("build", f"in/a.{packing}", *BUILD)


def test_an_archive_that_needs_a_scratch_file(sweep):
    sweep.write({"a.tgz": tar_bytes({"a.jpg": picture(), "b.bin": bytes(1 << 20)}, "gz")})
    sweep("--nfs", "build", "in/a.tgz", *BUILD)


@pytest.mark.parametrize("pattern", ["in/s-{0..1}.tar", "i[n]/*.tar", "in/*/s.tar", "in/*/s*"])
def test_patterns(sweep, pattern):
    shards = sources.webdataset()
    sweep.write(shards | {"a/s.tar": shards["s-0.tar"], "b/s.tar": shards["s-1.tar"]})
    sweep("build", pattern, *BUILD)


def test_ffcv(sweep):
    golden = Path(__file__).parent.parent / "golden/ffcv.beton.gz"
    sweep.write({"a.beton": gzip.decompress(golden.read_bytes())})
    sweep("build", "in/a.beton", *BUILD, "--filter", "index < 2")


def test_packs_as_sources(sweep, packs):
    sweep("build", packs / "parts", packs / "raw.dlpk", *BUILD)
    sweep("build", packs / "objects.dlpk", *BUILD, "--force", "--max-side", "12")


def test_shards_that_dlpack_wrote(sweep, packs):
    sweep.dlpack("unpack", packs / "objects.dlpk", "-o", "in", "--to", "webdataset")
    sweep("build", "in", *BUILD)


def test_lists_of_classes_and_masks_beside(sweep, packs):
    sweep.write(sources.classes())
    sweep.write({"a.png": sources.MASK}, "truth")
    sweep.write({"names.txt": "dog\ncat\n"}, ".")
    sweep("build", "in", *BUILD, "--classes", "names.txt", "--masks", "truth", "--missing", "empty")
    sweep("build", "in", *BUILD, "--force", "--classes", packs / "formats.dlpk")


def test_empty_label_files_are_not_overlooked(sweep):
    sweep.write({"a.jpg": picture(), "a.xml": ""})
    assert "suggests" in sweep("--status", 1, "build", "in", *BUILD)


def test_samples_that_are_bad(sweep):
    files = sources.voc() | {"Annotations/c.xml": "<annotation>", "JPEGImages/c.jpg": picture()}
    sweep.write(files | {"JPEGImages/a.jpg": picture()[:-40]})
    assert "Skipped" in sweep("build", "in", *BUILD)


@pytest.mark.parametrize("disk", [(), ("--nfs",)])
def test_new_and_replaced_outputs(sweep, disk):
    sweep.write(sources.classes())
    sweep(*disk, "build", "in", *BUILD, "--threads", "2")
    sweep.write({"a.dlpk": "what was there", "a.dlpk.partial": "\0" * 99}, "out")
    sweep(*disk, "build", "in", *BUILD, "--force")


def test_parts(sweep):
    sweep.write(sources.classes())
    sweep("build", "in", *BUILD, "-o", "out/parts", "--part", "1/2")


def test_resuming(sweep):
    large = {f"{n}.jpg": picture(n) + bytes(2 << 20) for n in range(2)}
    sweep.write(large | {"2.jpg": picture(), "3.jpg": "no image"})
    options = ("-o", "out/a.dlpk", "--order", "source", "-q", "-j1", "--resume")
    assert "for --resume" in sweep.dlpack("build", "in", *options, status=1).stderr
    sweep("build", "in", *options, "--on-error", "skip")


def test_a_finished_build_is_left_alone(sweep):
    sweep.write(sources.classes())
    sweep.dlpack("build", "in", *BUILD)
    sweep("build", "in", *BUILD, "--resume")


@pytest.mark.parametrize(
    "source, output", [("out", "out/labels.csv"), ("out/a.dlpk", "out/a.dlpk")]
)
def test_no_fault_lets_a_source_be_replaced(sweep, packs, source, output):
    files = {"a.jpg": picture(), "labels.csv": "file,label\na.jpg,cat\n"}
    sweep.write(files if source == "out" else {"a.dlpk": (packs / "raw.dlpk").read_bytes()}, "out")
    said = sweep("--status", 1, "build", source, "-o", output, "-q", "--force", "--seed", "1")
    assert "never overwritten" in said


@pytest.mark.parametrize("disk", [(), ("--nfs",)])
def test_the_public_writer(sweep, build, packs, disk):
    sweep(*disk, "write", "out/a.dlpk", packs / "objects.dlpk", "max_side=12")
    sweep.write({"a.dlpk": "what was there", "image.jpg": picture()}, "out")
    maker = [build / "tests/cli/make_pack", "fields", "fields.dlpk", "out/image.jpg"]
    subprocess.run(maker, cwd=sweep.folder, check=True)
    sweep(*disk, "write", "out/a.dlpk", "fields.dlpk", "overwrite=1", "order=1", "encode=5")
