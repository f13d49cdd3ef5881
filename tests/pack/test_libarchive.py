"""Where libarchive, left to itself, would give a member other bytes or another name."""

import io
import tarfile

import pytest
from support.packing import picture, pictures, tar_bytes, unpacked, zip_bytes


def sparse_tar(name, content, size):
    """As `tar --sparse` stores a file that ends in a hole."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        member.pax_headers = {
            "GNU.sparse.size": str(size),
            "GNU.sparse.numblocks": "2",
            "GNU.sparse.map": f"0,{len(content)},{size},0",
        }
        tar.addfile(member, io.BytesIO(content))
    return out.getvalue()


def built(dlpack, folder, archive, status=0):
    (folder / "source.tar").write_bytes(archive)
    return dlpack("build", folder / "source.tar", "-o", folder / "a.dlpk", status=status).stderr


@pytest.mark.parametrize("stored_size", [4096, 128 << 10])
def test_a_sparse_member_keeps_the_hole_at_its_end(dlpack, tmp_path, stored_size):
    stored = picture().ljust(stored_size, b"\0")
    built(dlpack, tmp_path, sparse_tar("1.jpg", stored, 300_000))
    assert unpacked(dlpack, tmp_path / "a.dlpk") == {"1.jpg": picture().ljust(300_000, b"\0")}


def test_a_damaged_long_name_is_not_replaced_by_its_first_hundred_bytes(dlpack, tmp_path):
    archive = tar_bytes(pictures(f"{'x' * 96}.jpg.orig.jpg")).replace(b" path=", b"_path=")
    assert "damaged" in built(dlpack, tmp_path, archive, status=1)


def test_permissions_that_libarchive_cannot_read_do_not_matter(dlpack, tmp_path):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as tar:
        member = tarfile.TarInfo("1.jpg")
        member.size = len(picture())
        member.pax_headers = {"SCHILY.acl.access": "nonsense", "uname": "josé"}
        tar.addfile(member, io.BytesIO(picture()))
        member.name, member.pax_headers = "2.jpg", {"SCHILY.acl.access": "nonsense"}
        tar.addfile(member, io.BytesIO(picture()))
    built(dlpack, tmp_path, out.getvalue())
    assert unpacked(dlpack, tmp_path / "a.dlpk") == dict.fromkeys(["1.jpg", "2.jpg"], picture())


def test_parts_of_a_zip_may_be_packed_in_different_time_zones(dlpack, tmp_path):
    (tmp_path / "source.zip").write_bytes(zip_bytes(pictures("1.jpg", "2.jpg")))
    for number, zone in enumerate(["PST8", "NPT-5:45"]):
        options = ["-o", tmp_path / "parts", "--part", f"{number}/2"]
        dlpack("build", tmp_path / "source.zip", *options, env={"TZ": zone})
    dlpack("verify", tmp_path / "parts")
