"""Writes packs from spec/format.md with valid checksums, whether or not their content is valid."""

import struct
from dataclasses import dataclass
from itertools import accumulate

from spec.reader import BLOCK, MAGIC, PAGE, checksum

NUMBERS, IMAGE, BYTES, BOXES = 0, 1, 4, 5
UINT8, FLOAT32 = 2, 12
IN_CELL, IN_BLOB, AS_IMAGE = range(3)
RAW, JPEG, PNG, WEBP = range(4)


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def frame(tag, offset, content):
    size = 16 + len(content)
    guard = int.from_bytes(tag, "little") ^ (offset + size) % 2**32
    rest = struct.pack("<2I", size, guard) + content
    return words(checksum(rest, offset)) + rest


@dataclass
class Field:
    """A field with its value in the pack's only sample. A blob is its stored bytes, and its size
    after decompression or else 0."""

    name: str
    meaning: int = NUMBERS
    element: int = UINT8
    depth: int = 1
    dimensions: tuple = ()
    placement: int = IN_CELL
    cell: bytes = b""
    blobs: tuple = ()

    def describe(self):
        kinds = [self.meaning, self.element, self.depth, len(self.dimensions), 0, self.placement]
        return self.name.encode() + b"\0\0" + bytes(kinds) + b"".join(map(varint, self.dimensions))

    def has_fixed_size(self):
        return self.placement != IN_CELL or not (self.depth or 0 in self.dimensions)


def image_field(kind, width, height, stored, full_size=0):
    cell = struct.pack("<2i4B", width, height, kind, 3, 1, 0)
    blobs = (b"", 0), (stored, full_size), (b"", 0)
    return Field("image", IMAGE, placement=AS_IMAGE, cell=cell, blobs=blobs)


def record(offset, key, fields, extra):
    head, body = varint(0) + varint(len(key)) + key, b""
    for field in fields:
        head += varint(len(field.cell) + 1) + field.cell
        for stored, full_size in field.blobs:
            head += varint(len(stored)) + (varint(full_size) if stored else b"")
            for at in range(0, len(stored), BLOCK):
                head += words(checksum(stored[at : at + BLOCK], len(body) + at))
            body += stored
    return frame(b"RCRD", offset, head + extra) + body


def pages(offset, data, content_id):
    data += bytes(-len(data) % 8)
    for at in range(0, len(data), PAGE):
        page = data[at : at + PAGE]
        yield page + words(checksum(page, content_id ^ offset + at // PAGE * (PAGE + 8)))


def image_totals(fields):
    images = [field for field in fields if field.placement == AS_IMAGE]
    counts = [sum(image.cell[8] == kind for image in images) for kind in range(4)]
    return words(sum(len(image.blobs[1][0]) for image in images), 0, 0, 0, *counts)


def forge(
    fields, key=b"a", *, version=1, required=0, optional=0, parts=0, classes=0, extra=b"", more=()
):
    """A pack of one sample. The class count is only claimed. `extra` lengthens the header and each
    frame that may grow, and `more` has the kind and the data of further sections."""
    schema = varint(len(fields)) + b"".join(field.describe() for field in fields)
    schema += varint(classes) + varint(0) + extra
    rest = struct.pack("<Q2I3Q2I", 64 + len(schema), version, 0, required, optional, 0, 0, parts)
    header_checksum = checksum(rest + schema, 0)
    out = MAGIC + words(header_checksum) + rest + schema

    chunk_at, record_at = len(out), len(out) + 48 + len(extra)
    only = record(record_at, key, fields, extra)
    content_id = checksum(only[:8], header_checksum)
    out += frame(b"CHNK", chunk_at, words(0, 1, len(only), content_id) + extra) + only
    end_at = len(out)
    out += frame(b"DONE", end_at, bytes(-end_at % 8))

    sections = [(1, 0, words(record_at) + only[:8] + words(end_at, 0)), (2, 0, words(0))]
    sections += [(3, 0, words(0)), (4, 0, words(chunk_at, 0, end_at, 1))]
    for column, field in enumerate([Field("key", cell=key), *fields]):
        ends = b"" if field.has_fixed_size() else words(0, len(field.cell))
        sections += [(5, column, ends), (6, column, field.cell)]
    sections += [(kind, 0, data) for kind, data in more]
    sizes = [sum(map(len, pages(0, data, 0))) for _, _, data in sections]
    starts = list(accumulate(sizes, initial=len(out)))
    for start, (_, _, data) in zip(starts, sections, strict=False):
        out += b"".join(pages(start, data, content_id))

    footer = words(header_checksum, content_id, 1, 1, starts[0], len(sections))
    footer += image_totals(fields)
    footer += b"".join(struct.pack("<2IQ", *ids, len(data)) for *ids, data in sections)
    return out + frame(b"FOOT", len(out), footer + extra) + words(len(out)) + b"DLPK-END"
