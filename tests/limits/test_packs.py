"""Packs whose checksums are right, and whose content is at or past a limit."""

import pytest
from support import bombs, forging
from support.bombs import GIB, MIB
from support.forging import Field, forge, image_field
from support.packing import picture


def blob(stored, size):
    return forge([Field("data", forging.BYTES, placement=forging.IN_BLOB, blobs=[(stored, size)])])


def boxes(size):
    blobs = [(bombs.zstd_frame(size), size)]
    return forge([Field("b", forging.BOXES, forging.FLOAT32, 1, (4,), forging.IN_BLOB, b"", blobs)])


def fields(count):
    return forge([Field(f"f{number}") for number in range(count)])


def restated(frame, size):
    return frame[:6] + forging.words(size) + frame[14:]


PAST = {
    "sample": lambda: blob(bombs.zstd_frame(16 * GIB + MIB), 16 * GIB + MIB),
    "frame states more": lambda: blob(bombs.zstd_frame(GIB), MIB),
    "frame holds more": lambda: blob(restated(bombs.zstd_frame(GIB), MIB), MIB),
    "frame holds less": lambda: blob(restated(bombs.zstd_frame(MIB), 16 * GIB), 16 * GIB),
    "objects": lambda: boxes(17 * MIB),
    "fields": lambda: fields(4097),
    "key": lambda: forge([], b"k" * 65537),
    "classes": lambda: forge([], classes=(1 << 24) + 1),
    "absent classes": lambda: forge([], classes=1 << 24),
    "parts": lambda: forge([], parts=(1 << 20) + 1),
}
AT = {
    "compressed": lambda: blob(bombs.zstd_frame(MIB), MIB),
    "objects": lambda: boxes(16 * MIB),
    "fields": lambda: fields(4096),
    "key": lambda: forge([], b"k" * 65536),
}


@pytest.fixture
def run_on(capped, build, tmp_path):
    def run(content, *command, **options):
        (tmp_path / "a.dlpk").write_bytes(content)
        return capped(build / "dlpack", *command, "a.dlpk", **options)

    return run


@pytest.mark.parametrize("what", AT)
def test_a_pack_at_a_limit_is_sound(run_on, what):
    run_on(AT[what](), "verify", "-j2")


@pytest.mark.parametrize("what", PAST)
def test_a_pack_past_a_limit_counts_as_damaged(run_on, what):
    content = PAST[what]()
    for command in ["verify -j2", "ls --json", "build -j2 -o b.dlpk"]:
        said = run_on(content, *command.split(), status=1)
        assert "a.dlpk: " in said and "memory" not in said


def test_an_image_is_held_to_its_recorded_size(run_on):
    content = forge([image_field(forging.PNG, 24, 16, bombs.png(1 << 15, 1 << 15))])
    assert "does not match" in run_on(content, "preview", "-o", "a.png", status=1)
    content = forge([image_field(forging.JPEG, 2**31 - 1, 2**31 - 1, picture())])
    assert "does not match" in run_on(content, "verify", "--deep", "-j2", status=1)
    assert "2^30" in run_on(content, "preview", "-o", "a.png", status=1)


def test_max_pixels_holds_for_a_pack_that_is_packed_anew(run_on):
    content = forge([image_field(forging.PNG, 1 << 16, 1 << 16, bombs.png(1 << 16, 1 << 16))])
    said = run_on(content, "build", "-j2", "-o", "b.dlpk", "--max-side=8", status=1)
    assert "more than the limit of 1073741824" in said


@pytest.mark.full_size
def test_a_sample_of_gigabytes_takes_its_own_size_in_memory(run_on):
    content = blob(bombs.zstd_frame(5 * GIB), 5 * GIB)
    run_on(content, "verify", "-j2", megabytes=5 * 1024 + 256, seconds=60)
