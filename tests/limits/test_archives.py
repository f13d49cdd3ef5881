"""Archives, shards and patterns that stand for more than they may."""

import gzip
import random

import pytest
from support import bombs
from support.bombs import GIB, MIB
from support.packing import info, labels, picture, tar_bytes, zip_bytes

from spec import reader


def shard(**members):
    named = {f"a.{suffix.replace('_', '.')}": content for suffix, content in members.items()}
    return {"a.tar": tar_bytes({"a.jpg": picture()} | named)}


@pytest.mark.parametrize("compression", bombs.COMPRESSORS)
def test_a_member_of_a_tar_is_refused_by_its_stated_size(pack, compression):
    tar = bombs.tar_of_zeroes(compression, "a.jpg", 16 * GIB + 1)
    pack({f"a.tar.{compression}": tar}, refused="a.jpg is past the limit of 16 GiB")


def test_a_member_of_a_zip_is_refused_by_its_stated_size(pack):
    pack({"a.zip": bombs.zip_that_states(16 * GIB + 1)}, refused="past the limit of 16 GiB")


def test_members_of_a_zip_may_not_share_their_bytes(pack):
    pack({"a.zip": bombs.overlapping_zip(100, MIB)}, refused="overlap")


def test_a_file_of_a_folder_is_refused_by_its_size(capped, build, tmp_path):
    with (tmp_path / "a.jpg").open("wb") as file:
        file.write(picture())
        file.truncate(16 * GIB + 1)
    said = capped(build / "dlpack", "build", "a.jpg", "-o", "out.dlpk", status=1)
    assert "a.jpg: the file is past the limit of 16384 MiB" in said


def test_zips_and_tars_nest_four_deep(pack):
    files = {"a.jpg": picture()}
    for depth in range(1, 6):
        files = {"a.zip": zip_bytes(files)} if depth % 2 else {"a.tar.gz": tar_bytes(files, "gz")}
        pack(files, refused="nested more than 4 deep" if depth > 4 else None)


@pytest.mark.uninstrumented
def test_a_gzipped_field_is_measured_before_it_is_kept(pack):
    pack(shard(txt_gz=bombs.zeroes("gz", 4 * GIB)), refused="past the limit of 1 GiB")


@pytest.mark.uninstrumented
def test_a_gzipped_field_that_had_to_be_measured_comes_whole(pack, tmp_path):
    tail = random.Random(0).randbytes(1000)
    pack(shard(bin_gz=bombs.zeroes("gz", 65 * MIB) + gzip.compress(tail)), megabytes=512)
    [(_, sample)] = reader.Pack((tmp_path / "out.dlpk").read_bytes())
    assert sample["bin"] == bytes(65 * MIB) + tail


@pytest.mark.parametrize("shape", [(1 << 28,), (1 << 40,), (1 << 62,)])
def test_an_array_that_only_states_its_size_is_one_bad_sample(pack, dlpack, tmp_path, shape):
    members = {"a.npy": bombs.npy((4,)), "b.npy": bombs.npy(shape)}
    files = {"a.tar": tar_bytes(members | {"a.jpg": picture(), "b.jpg": picture()})}
    pack(files, refused="b: .npy: its size is not that of its array's shape")
    pack(files, "--on-error=skip")
    assert labels(dlpack, tmp_path / "out.dlpk") == [("a", None)]


def test_an_npz_and_json_in_a_shard_are_kept_unopened(pack, tmp_path):
    npz, deep = bombs.zip_that_states(1 << 50), "[" * 100_000 + "]" * 100_000
    pack(shard(npz=npz, json=deep.encode()))
    [(_, sample)] = reader.Pack((tmp_path / "out.dlpk").read_bytes())
    assert (sample["npz"], sample["json"]) == (npz, deep)


@pytest.mark.uninstrumented
def test_fields_of_a_shard(pack, dlpack, tmp_path):
    pack(shard(**{f"f{n}": b"x" for n in range(4096)}), refused="limit of 4096 fields")
    pack(shard(**{f"f{n}": b"x" for n in range(4095)}))
    assert len(info(dlpack, tmp_path / "out.dlpk")["fields"]) == 4096


def test_a_key(pack, dlpack, tmp_path):
    key = "k" * 65532 + ".jpg"
    pack({"a.tar": tar_bytes({"k" + key: picture()})}, refused="past the limit of 64 KiB")
    pack({"a.tar": tar_bytes({key: picture()})})
    assert labels(dlpack, tmp_path / "out.dlpk") == [(key, None)]


def test_the_last_of_the_most_parts(pack, capped, build, dlpack, tmp_path):
    pack({"a.jpg": picture()})
    command = [build / "dlpack", "build", "in", "-o", "parts"]
    assert "at most 1048576 parts" in capped(*command, "--part=0/1048577", status=2)
    capped(*command, "--part=1048575/1048576")
    [part] = (tmp_path / "parts").iterdir()
    assert info(dlpack, part)["part"]["number"] == 1048575
    assert "1048574 more" in capped(build / "dlpack", "ls", "parts", status=1)


@pytest.mark.parametrize("command", [["ls"], ["build", "-o", "more.dlpk"]])
@pytest.mark.parametrize("pattern", ["{a,b}" * 50, "{0..999999999999}"])
def test_braces_stop_at_the_first_name_that_is_not_there(capped, build, command, pattern):
    assert "No such file" in capped(build / "dlpack", *command, pattern + ".dlpk", status=1)


def test_braces_give_each_choice_in_their_own_order(pack, dlpack, tmp_path):
    for number in range(3):
        pack({f"{number}.tar": tar_bytes({f"{number}.jpg": picture()})})
        (tmp_path / "out.dlpk").rename(tmp_path / f"0{number}.dlpk")
    assert labels(dlpack, tmp_path / "{02,{00..01}}.dl*") == [(f"{n}.jpg", None) for n in (2, 0, 1)]
    assert "03.dlpk" in dlpack("ls", tmp_path / "{00,03}.dlpk", status=1).stderr


@pytest.mark.full_size
@pytest.mark.parametrize("command", [["ls"], ["build", "-o", "more.dlpk"]])
def test_braces_that_stand_for_too_many_names(pack, capped, build, command):
    pack({"a.jpg": picture()})
    said = capped(build / "dlpack", *command, "out.dlpk" + "{,}" * 50, status=1)
    assert "more than 1048576" in said
