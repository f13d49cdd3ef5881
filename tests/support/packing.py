"""Small inputs for the command, and views of what it made."""

import io
import json
import os
import random
import subprocess
import tarfile
import zipfile

from PIL import Image


def picture(seed=0, size=(24, 16), kind="JPEG", orientation=None, **options):
    """A smooth picture that differs with the seed, as a file's bytes."""
    corners = Image.frombytes("RGB", (3, 3), random.Random(seed).randbytes(27))
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    out = io.BytesIO()
    corners.resize(size, Image.BICUBIC).save(out, kind, **options)
    return out.getvalue()


def pictures(*names):
    return {name: picture(seed) for seed, name in enumerate(names)}


def write_tree(root, files):
    root.mkdir(exist_ok=True)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def read_tree(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def tar_bytes(members, compression="", **options):
    """`members` is a dict or pairs; a value is the content, or a member type and a link."""
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}", **options) as tar:
        for name, content in members.items() if isinstance(members, dict) else members:
            info = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                info.type, info.linkname = content
                content = b""
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return out.getvalue()


def zip_bytes(members, compression=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def strict_json(text):
    def refuse(word):
        raise ValueError(f"{word} is no JSON")

    return json.loads(text, parse_constant=refuse)


def info(dlpack, *dataset):
    return strict_json(dlpack("info", *dataset, "--json").stdout)


def rows(dlpack, *dataset):
    return [strict_json(line) for line in dlpack("ls", *dataset, "--json").stdout.split("\n")[:-1]]


def labels(dlpack, pack):
    return [(row["key"], row.get("label")) for row in rows(dlpack, pack)]


def unpacked(dlpack, pack):
    folder = pack.with_name(f"unpacked-{len(os.listdir(pack.parent))}")
    dlpack("unpack", pack, "-o", folder)
    return read_tree(folder)


def make_pack(build, folder, kind, *keys, size=(24, 16)):
    """Runs tests/cli/make_pack.c."""
    image, out = folder / "image.jpg", folder / f"{kind}.dlpk"
    image.write_bytes(picture(size=size))
    subprocess.run([build / "tests/cli/make_pack", kind, out, image, *keys], check=True)
    image.unlink()
    return out
