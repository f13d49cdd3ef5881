"""`dlpack build --part`, with a single build as the oracle."""

import gzip
import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image
from support.annotating import coco_files, small_coco
from support.label_files import as_bytes
from support.packing import (
    info,
    picture,
    pictures,
    read_tree,
    rows,
    tar_bytes,
    unpacked,
    write_tree,
    zip_bytes,
)

from spec import reader

GOLDEN = Path(__file__).parent.parent / "golden"
# The last class lies in one part only.
CLASSES = pictures(*(f"{name}/{n}.jpg" for name in "ab" for n in range(7)), "c/0.jpg")
FLAT = pictures(*(f"images/{n}.jpg" for n in range(6)))
BOX = "<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
LAUNCHERS = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "OMPI_", "PMI_", "SLURM_")


def shard(*numbers, **more):
    members = [(f"{n}.{s}", c) for n in numbers for s, c in [("jpg", picture(n)), ("cls", b"1")]]
    return tar_bytes(members + [(f"{numbers[-1]}.{s}", c) for s, c in more.items()])


def mask(value):
    out = io.BytesIO()
    Image.new("L", (24, 16), value).save(out, "PNG")
    return out.getvalue()


SOURCES = {
    "folder": CLASSES,
    "tars": {f"{name}.tar": tar_bytes(pictures("1.jpg", "2.jpg", "3.jpg")) for name in "ab"},
    "zips": {f"{name}.zip": zip_bytes(pictures("1.jpg", "2.jpg", "3.jpg")) for name in "ab"},
    "coco": coco_files(small_coco()),
    "voc": FLAT
    | {
        f"Annotations/{n}.xml": f"<annotation><object><name>c{n}</name>{BOX}</object></annotation>"
        for n in range(6)
    },
    "yolo": FLAT | {f"labels/{n}.txt": f"{n} 0.5 0.5 0.25 0.25\n" for n in range(6)},
    "table": FLAT | {"labels.csv": "file,label\n" + "".join(f"{n}.jpg,c{n}\n" for n in range(6))},
    "masks": FLAT | {f"masks/{n}.png": mask(n) for n in range(6)},
    "webdataset": {"0.tar": shard(0, 1, 2), "1.tar.gz": gzip.compress(shard(3, 4, txt=b"only"))},
    "beton": {"a.beton": gzip.decompress((GOLDEN / "ffcv.beton.gz").read_bytes())},
    "dlpk": {name: (GOLDEN / name).read_bytes() for name in ["v1-images.dlpk", "v1-original.dlpk"]},
}


@pytest.fixture(autouse=True)
def no_launcher(monkeypatch):
    for name in [name for name in os.environ if name.startswith(LAUNCHERS)]:
        monkeypatch.delenv(name)


@pytest.fixture
def source(tmp_path):
    return write_tree(tmp_path / "source", CLASSES)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "parts"


@pytest.fixture
def pack_parts(build, out):
    """Starts all at once, so that they race to make the folder."""

    def run(source, count, *options):
        command = [build / "dlpack", "build", source, "-o", out, "-q", *options, "--part"]
        processes = [subprocess.Popen([*command, f"{n}/{count}"]) for n in range(count)]
        assert [process.wait() for process in processes] == [0] * count

    return run


@pytest.fixture
def single(dlpack, tmp_path):
    def run(source, *options):
        dlpack("build", source, "-o", tmp_path / "single.dlpk", "-f", *options)
        return tmp_path / "single.dlpk"

    return run


def names(count):
    return [f"part-{n:05}-of-{count:05}.dlpk" for n in range(count)]


@pytest.mark.parametrize("kind", SOURCES)
def test_four_parts_equal_a_single_build(dlpack, pack_parts, single, tmp_path, out, kind):
    source = write_tree(tmp_path / "source", as_bytes(SOURCES[kind]))
    pack_parts(source, 4)
    whole = single(source)
    assert sorted(os.listdir(out)) == names(4)
    parts = [reader.Pack(content) for content in read_tree(out).values()]
    assert repr(reader.samples_of_set(parts)) == repr(list(reader.Pack(whole.read_bytes())))
    assert rows(dlpack, out) == rows(dlpack, whole)
    dlpack("build", out, "-o", tmp_path / "merged.dlpk")
    assert (tmp_path / "merged.dlpk").read_bytes() == whole.read_bytes()


def test_more_parts_than_samples(dlpack, pack_parts, single, tmp_path, out):
    source = write_tree(tmp_path / "source", pictures("a/1.jpg", "b/1.jpg"))
    pack_parts(source, 5)
    assert rows(dlpack, out) == rows(dlpack, single(source))
    assert info(dlpack, out)["parts"] == 5
    assert "parts      5, of 0 to 1 sample each" in dlpack("info", out).stdout
    dlpack("verify", out, "--deep")


def test_filters_and_skips_see_the_whole_source(dlpack, pack_parts, single, source, out):
    write_tree(source, {"a/3.jpg": b""})
    options = ["--filter", "index < 12 and index != 5", "--on-error=skip"]
    pack_parts(source, 3, *options)
    assert unpacked(dlpack, out) == unpacked(dlpack, single(source, *options))
    # Part 0 lacks 3 and part 2 lacks 5, so both have three samples, and part 1 has four.
    keys = sorted(CLASSES)
    assert [row["key"] for row in rows(dlpack, out)] == [
        keys[n] for n in [0, 1, 2, 6, 4, 8, 9, 7, 11, 10]
    ]


def test_parts_agree_wherever_their_copy_of_the_source_lies(dlpack, source, tmp_path, out):
    copy = write_tree(tmp_path / "elsewhere", CLASSES | {"job.log": b"started"})
    dlpack("build", source, "-o", out, "--part", "0/2", "-j1")
    dlpack("build", copy, "-o", out, "--part", "1/2", "--on-error=skip")
    assert info(dlpack, out)["samples"] == len(CLASSES)


@pytest.mark.parametrize(
    "change, options",
    [
        ({}, ["--max-side", 8]),
        ({"labels/0.txt": b"0 0.5 0.5 0.5 0.5\n"}, []),
        ({"images/9.jpg": picture()}, []),
    ],
)
def test_a_part_of_another_build_is_named(dlpack, tmp_path, out, change, options):
    source = write_tree(tmp_path / "source", as_bytes(SOURCES["yolo"]))
    dlpack("build", source, "-o", out, "--part", "0/2")
    dlpack("build", write_tree(source, change), "-o", out, "--part", "1/2", *options)
    for command in [["info", out], ["build", out, "-o", tmp_path / "merged.dlpk"]]:
        assert f"{names(2)[1]}: this part is from another" in dlpack(*command, status=1).stderr


def test_a_missing_or_doubled_part_is_named(dlpack, pack_parts, source, out):
    pack_parts(source, 4)
    shutil.copy(out / names(4)[2], out / "copy.dlpk")
    assert "part 2 is there twice" in dlpack("ls", out, status=1).stderr
    for name in ["copy.dlpk", *names(4)[1:3]]:
        (out / name).unlink()
    assert "part 1 of its 4 parts is missing, and 1 more" in dlpack("ls", out, status=1).stderr
    pack_parts(source, 4, "--resume")
    assert info(dlpack, out)["samples"] == len(CLASSES)


def test_info_describes_a_part_that_is_named_by_itself(dlpack, nginx, pack_parts, source, out):
    pack_parts(source, 4)
    one = out / names(4)[2]
    for name in [one, nginx.url_of(one)]:
        about = info(dlpack, name)
        assert (about["part"]["number"], about["part"]["count"]) == (2, 4)
        assert about["samples"] == len(list(CLASSES)[2::4])
    assert "2/4 of set" in dlpack("info", one).stdout
    assert "part" not in info(dlpack, out)
    assert "missing" in dlpack("ls", one, status=1).stderr
    for name in set(names(4)) - {one.name}:
        (out / name).unlink()
    for rest in [out, out / "*.dlpk"]:
        assert "missing" in dlpack("info", rest, status=1).stderr


def test_only_verify_reads_the_header_of_each_part(dlpack, pack_parts, source, out):
    pack_parts(source, 4)
    listing, part = dlpack("ls", out).stdout, out / names(4)[2]
    part.write_bytes(bytes(64) + part.read_bytes()[64:])
    assert dlpack("ls", out).stdout == listing
    assert "are its header, and damaged" in dlpack("verify", out, status=1).stderr


def test_the_folder_is_neither_a_file_nor_in_the_source(dlpack, source, out):
    for inside in ["parts", "a/parts/", "a", "."]:
        said = dlpack("build", source, "-o", f"{source}/{inside}", "--part=0/2", status=1).stderr
        assert "lies in the source" in said
    assert not list(source.rglob("part*"))
    out.write_bytes(b"precious")
    assert "is a file" in dlpack("build", source, "-o", out, "--part=0/2", "-f", status=1).stderr


@pytest.mark.parametrize(
    "part, env, words",
    [
        *[(part, {}, "write I/N") for part in ["3", "/4", "1/", "-1/4", "1/4/2", "a/b"]],
        *[(part, {}, "from 0 to N - 1") for part in ["4/4", "0/0", f"{2**32}/4"]],
        *[(part, {}, "at most 1048576") for part in [f"0/{2**20 + 1}", f"0/{2**64 + 1}"]],
        ("auto", {}, "torchrun, mpirun or srun"),
        ("auto", {"SLURM_PROCID": "0", "SLURM_NTASKS": "4"}, "torchrun, mpirun or srun"),
        ("auto", {"SLURM_ARRAY_TASK_ID": "3"}, "$SLURM_ARRAY_TASK_ID/N"),
        ("auto", {"RANK": "x", "WORLD_SIZE": "4"}, "RANK=x"),
        ("auto", {"PMI_RANK": "4", "PMI_SIZE": "4"}, "PMI_RANK=4"),
    ],
)
def test_a_wrong_part_is_refused(dlpack, out, part, env, words):
    assert words in dlpack("build", "a", "-o", out, f"--part={part}", env=env, status=2).stderr
    assert not out.exists()


def test_the_innermost_launcher_gives_the_rank(dlpack, source, out):
    env = {}
    for number, variables in enumerate(
        [
            ("RANK", "WORLD_SIZE"),
            ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
            ("PMI_RANK", "PMI_SIZE"),
            ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
            ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
        ]
    ):
        env |= dict(zip(variables, [str(number), str(2**20 - number), "0"], strict=False))
        dlpack("build", source, "-o", out, "--part", "auto", env=env)
        assert (out / f"part-{number:05}-of-{2**20 - number}.dlpk").exists()


# mpirun has no option that keeps its own listening socket off the other interfaces.
LOOPBACK_BIND = """
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int fd, const struct sockaddr *address, socklen_t size)
{
    if (address->sa_family == AF_INET)
        ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (address->sa_family == AF_INET6)
        ((struct sockaddr_in6 *)address)->sin6_addr = in6addr_loopback;
    return syscall(SYS_bind, fd, address, size);
}
"""


def test_mpirun_packs_a_dataset(dlpack, build, single, source, tmp_path, out):
    shim = tmp_path / "loopback.so"
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", shim]
    subprocess.run(compiler, input=LOOPBACK_BIND, text=True, check=True)
    launcher = [shutil.which("mpirun.openmpi") or "mpirun", "--allow-run-as-root", "-n", "4"]
    launcher += ["--host", "localhost:4", "--oversubscribe", "--bind-to", "none"]
    launcher += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm", "isolated"]
    command = ["env", "-u", "LD_PRELOAD", build / "dlpack", "build", source, "-o", out]
    # hwloc's plugins would look for displays.
    env = os.environ | {"LD_PRELOAD": str(shim), "HWLOC_PLUGINS_PATH": os.devnull}
    arguments = [*launcher, *command, "--part", "auto"]
    subprocess.run(arguments, env=env, stdin=subprocess.DEVNULL, check=True, timeout=300)
    assert sorted(os.listdir(out)) == names(4)
    assert rows(dlpack, out) == rows(dlpack, single(source))


def test_one_part_is_repaired_in_its_place(dlpack, pack_parts, source, tmp_path, out):
    pack_parts(source, 3)
    part, mended = out / names(3)[1], tmp_path / "mended.dlpk"
    part.write_bytes(part.read_bytes().replace(CLASSES["a/4.jpg"][-40:], bytes(40)))
    assert "dlpack repair" in dlpack("verify", out, status=1).stderr
    assert "never overwritten" in dlpack("repair", part, "-o", part, "-f", status=1).stderr
    assert "outside that folder" in dlpack("repair", out, "-o", out / "a.dlpk", status=1).stderr
    said = dlpack("repair", part, "-o", mended).stderr
    assert "lost a/4.jpg" in said and "Kept 4 samples" in said and "part 1 of 3" in said
    assert "--force" in dlpack("repair", part, "-o", mended, status=1).stderr
    mended.replace(part)
    assert unpacked(dlpack, out) == {k: v for k, v in CLASSES.items() if k != "a/4.jpg"}
