"""Packing a small tree of images and label files in one step."""

from dataclasses import dataclass
from pathlib import Path

from support.packing import info, picture, rows, write_tree

# Sizes that differ show a swap of x and y.
SIZE = (200, 100)
IMAGE = picture(size=SIZE)

# One text as editors and systems save it.
SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "no-final-newline": lambda text: text.rstrip("\n").encode(),
    "blank-lines": lambda text: f"\n{text}\n \n".encode(),
    "trailing-spaces": lambda text: text.replace("\n", " \n").encode(),
}


def images(*names):
    return dict.fromkeys(names, IMAGE)


def as_bytes(files):
    return {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}


@dataclass
class Packed:
    path: Path
    said: str
    rows: list
    classes: list
    types: dict

    def column(self, field):
        return {row["key"]: row[field] for row in self.rows}

    def names(self, field):
        """The same, with names for class numbers."""

        def name(value):
            return [*map(name, value)] if isinstance(value, list) else self.classes[value]

        return {key: name(value) for key, value in self.column(field).items()}


class Packer:
    """Takes a path, or a dict of files to write. "{}" in an argument is that source."""

    def __init__(self, dlpack, folder):
        self.dlpack, self.folder, self.count = dlpack, folder, 0

    def write(self, files):
        self.count += 1
        return write_tree(self.folder / f"source-{self.count}", as_bytes(files))

    def run(self, source, arguments, status):
        source = self.write(source) if isinstance(source, dict) else source
        self.count += 1
        out = self.folder / f"out-{self.count}.dlpk"
        arguments = [str(argument).replace("{}", str(source)) for argument in arguments]
        return out, self.dlpack("build", source, "-o", out, *arguments, status=status).stderr

    def __call__(self, source, *arguments):
        out, said = self.run(source, arguments, 0)
        about = info(self.dlpack, out)
        types = {field["name"]: field["type"] for field in about["fields"]}
        return Packed(out, said, rows(self.dlpack, out), about["classes"], types)

    def refused(self, source, *arguments, status=1):
        out, said = self.run(source, arguments, status)
        assert not out.exists()
        return said.splitlines()[-1]
