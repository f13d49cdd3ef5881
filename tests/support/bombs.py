"""Small files that state, or unpack to, far more than they hold."""

import gzip
import io
import lzma
import struct
import tarfile
import zipfile
import zlib

import zstandard
from support.packing import picture

MIB, GIB = 1 << 20, 1 << 30


def png_chunk(kind, content):
    checksum = struct.pack(">I", zlib.crc32(kind + content))
    return struct.pack(">I", len(content)) + kind + content + checksum


def png(width, height, interlaced=False, rows=bytes(100), before=b""):
    """One bit a pixel, and by default cut short."""
    header = png_chunk(b"IHDR", struct.pack(">2I5B", width, height, 1, 0, 0, 0, interlaced))
    pixels = png_chunk(b"IDAT", zlib.compress(rows, 1))
    return b"\x89PNG\r\n\x1a\n" + header + before + pixels + png_chunk(b"IEND", b"")


def jpeg(width, height, progressive=False):
    data = picture(progressive=progressive)
    at = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + 5
    return data[:at] + struct.pack(">2H", height, width) + data[at + 4 :]


def jpeg_of_scans(count):
    """Repeats its first scan, which is a valid one each time."""
    data = picture(progressive=True)
    start = data.index(b"\xff\xda")
    end = data.index(b"\xff\xc4", start)
    return data[:start] + data[start:end] * count + data[end:]


def webp(width, height):
    """An animation with one small frame on a large canvas."""

    def chunk(kind, content):
        return kind + struct.pack("<I", len(content)) + content

    def size(*sides):
        return b"".join((side - 1).to_bytes(3, "little") for side in sides)

    coded = picture(kind="WEBP", lossless=True)[12:]
    chunks = chunk(b"VP8X", b"\2\0\0\0" + size(width, height)) + chunk(b"ANIM", bytes(6))
    chunks += chunk(b"ANMF", bytes(6) + size(24, 16) + bytes(4) + coded)
    return chunk(b"RIFF", b"WEBP" + chunks)


def gif(width, height):
    data, sides = picture(kind="GIF"), struct.pack("<2H", width, height)
    return data.replace(struct.pack("<2H", 24, 16), sides, 2)


def bmp(width, height):
    data = picture(kind="BMP")
    return data[:18] + struct.pack("<2i", width, height) + data[26:]


def tiff(width, height, tile=0):
    """Grey and deflated, in one strip or in square tiles."""
    coded = zlib.compress(bytes(1 << 16), 0)
    tags = {256: width, 257: height, 258: 8, 259: 8, 262: 1}
    tags |= {322: tile, 323: tile, 324: 8, 325: len(coded)} if tile else {273: 8, 279: len(coded)}
    entries = b"".join(struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items())
    directory = struct.pack("<H", len(tags)) + entries + bytes(4)
    return b"II*\0" + struct.pack("<I", 8 + len(coded)) + coded + directory


COMPRESSORS = {
    "gz": gzip.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zst": zstandard.compress,
}


def zeroes(compression, size):
    """Streams that follow one another unpack as one."""
    return COMPRESSORS[compression](bytes(MIB)) * (size // MIB)


def tar_of_zeroes(compression, name, size):
    """Cut short after 64 MiB."""
    member = tarfile.TarInfo(name)
    member.size = size
    return COMPRESSORS[compression](member.tobuf()) + zeroes(compression, 64 * MIB)


def zstd_frame(size):
    """Blocks that each repeat a zero 128 Ki times."""
    block = 128 << 10
    count = size // block
    more, last = (((block << 3 | 2 | end).to_bytes(3, "little") + b"\0") for end in (0, 1))
    return b"\x28\xb5\x2f\xfd\xc0\x38" + struct.pack("<Q", size) + more * (count - 1) + last


def zip_that_states(size):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", bytes(MIB))
        member = archive.getinfo("a.jpg")
        member.file_size = size
    # The header before the member has the size too, and needs room for it.
    header, data = member.FileHeader(), out.getvalue()[len(b"PK\3\4") + 26 + len("a.jpg") :]
    return header + data[:-6] + struct.pack("<IH", len(header) + member.compress_size, 0)


def overlapping_zip(count, size):
    """Each member quotes the headers of those after it, and then they share one run of zeroes."""
    deflater = zlib.compressobj(wbits=-15)
    content = bytes(size)
    coded, entries = deflater.compress(content) + deflater.flush(), []
    for number in range(count):
        name = b"%04d.jpg" % number
        facts = struct.pack("<5H3I", 20, 0, 8, 0, 33, zlib.crc32(content), len(coded), len(content))
        facts += struct.pack("<2H", len(name), 0)
        header = b"PK\3\4" + facts + name
        entries.append((facts, name, len(header + coded)))
        whole = header + coded
        content = header + content
        coded = struct.pack("<B2H", 0, len(header), len(header) ^ 0xFFFF) + whole
    directory = b"".join(
        b"PK\1\2\x14\0" + facts + bytes(10) + struct.pack("<I", len(whole) - left) + name
        for facts, name, left in entries
    )
    end = struct.pack("<4H2IH", 0, 0, count, count, len(directory), len(whole), 0)
    return whole + directory + b"PK\5\6" + end


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}, }}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + bytes(16)
