"""TIFFs that Pillow cannot write, against the samples that went into them."""

import itertools
import struct

import numpy as np
import pytest
from PIL import Image
from support.packing import picture, write_tree

WHITE_IS_ZERO, GREY, RGB, PALETTE, CMYK, YCBCR = 0, 1, 2, 3, 5, 6
WIDTH, HEIGHT, TILE = 20, 24, 16
UNAPPLIED_ALPHA = 2


def tiff(tags, blocks, order="<"):
    """`tags` gives the values of each; `blocks` are the tiles, or the strips if it has no tile."""
    offsets = itertools.accumulate(map(len, blocks[:-1]), initial=8)
    where, sizes = (324, 325) if 322 in tags else (273, 279)
    tags = {256: [WIDTH], 257: [HEIGHT], where: [*offsets], sizes: [*map(len, blocks)], **tags}
    body, entries = b"".join(blocks), b""
    for tag, values in sorted(tags.items()):
        packed = struct.pack(f"{order}{len(values)}I", *values)
        if len(values) > 1:
            body, packed = body + packed, struct.pack(f"{order}I", 8 + len(body))
        entries += struct.pack(f"{order}HHI", tag, 4, len(values)) + packed
    start = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return start + body + struct.pack(f"{order}H", len(tags)) + entries + bytes(4)


def tiles_of(plane):
    padded = np.pad(plane, [(0, -HEIGHT % TILE), (0, -WIDTH % TILE), (0, 0)])
    corners = itertools.product(range(0, HEIGHT, TILE), range(0, WIDTH, TILE))
    return [padded[y : y + TILE, x : x + TILE] for y, x in corners]


def variant(colours, bits, has_alpha, in_planes, in_tiles, order):
    """A file, and the RGB pixels that it stands for."""
    channels = {RGB: 3, CMYK: 4}.get(colours, 1)
    levels = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, channels + has_alpha))
    tags = {258: [bits], 262: [colours], 277: [levels.shape[2]], 284: [1 + in_planes]}
    tags |= {338: [UNAPPLIED_ALPHA]} if has_alpha else {}
    tags |= {322: [TILE], 323: [TILE]} if in_tiles else {}
    pixels = levels[..., :channels]
    if colours == PALETTE:
        tags[320] = [level ^ 0x5555 for level in range(0, 65536, 257)] * 3
        pixels = pixels ^ 0x55
    elif colours == CMYK:
        pixels = (255 - pixels[..., :3]) * (255 - pixels[..., 3:]) // 255
    elif colours == WHITE_IS_ZERO:
        pixels = 255 - pixels
    samples = levels * (257 if bits == 16 else 1)
    planes = np.dsplit(samples, samples.shape[2]) if in_planes else [samples]
    blocks = [block for plane in planes for block in (tiles_of(plane) if in_tiles else [plane])]
    stored = [block.astype(f"{order}u{bits // 8}").tobytes() for block in blocks]
    return tiff(tags, stored, order), np.broadcast_to(pixels, (HEIGHT, WIDTH, 3))


def decoded(dlpack, folder, files):
    """The pixels of those files that were not refused, and what the command said."""
    source = write_tree(folder / "source", {"good.jpg": picture(), **files})
    options = ["--encode=raw", "--on-error=skip", "-q"]
    said = dlpack("build", source, "-o", folder / "a.dlpk", *options).stderr
    dlpack("unpack", folder / "a.dlpk", "-o", folder / "out")
    paths = [path for path in (folder / "out").iterdir() if "good" not in path.name]
    return {p.name.split(".")[0]: np.asarray(Image.open(p).convert("RGB")) for p in paths}, said


def test_every_arrangement_of_samples_gives_its_pixels_or_is_refused(dlpack, tmp_path):
    either = [False, True]
    colour_kinds = [WHITE_IS_ZERO, GREY, RGB, PALETTE, CMYK]
    kinds = itertools.product(colour_kinds, [8, 16], either, either, either, "<>")
    cases = {str(number): (kind, *variant(*kind)) for number, kind in enumerate(kinds)}
    got, _ = decoded(dlpack, tmp_path, {f"{name}.tif": cases[name][1] for name in cases})
    assert [cases[name][0] for name in got if (got[name] != cases[name][2]).any()] == []
    assert all(name in got for name in cases if cases[name][0][0] in (GREY, RGB))


@pytest.mark.parametrize("sampling", [(1, 1), (2, 1), (2, 2), (4, 2), (4, 4)])
def test_subsampled_tiles_keep_their_brightness(dlpack, tmp_path, sampling):
    across, down = sampling
    luma = np.random.default_rng(0).integers(0, 256, (HEIGHT, WIDTH, 1), np.uint8)
    blocks = []
    for tile in tiles_of(luma):
        units = tile.reshape(TILE // down, down, -1, across).swapaxes(1, 2)
        units = np.pad(units.reshape(-1, down * across), [(0, 0), (0, 2)], constant_values=128)
        blocks.append(units.tobytes())
    tags = {258: [8], 262: [YCBCR], 277: [3], 322: [TILE], 323: [TILE], 530: [across, down]}
    got, _ = decoded(dlpack, tmp_path, {"a.tif": tiff(tags, blocks)})
    assert (got["a"] == luma).all()


def test_what_libtiff_only_warns_of_is_refused(dlpack, tmp_path):
    jpeg, packbits = 7, 32773
    colour = {258: [8], 259: [jpeg], 262: [YCBCR], 277: [3]}
    runs = {258: [8], 259: [packbits], 262: [GREY]}
    files = {
        "palette.tif": (palette := variant(PALETTE, 8, False, False, False, "<")[0]),
        "lost_palette.tif": palette.replace(struct.pack("<I", 768), struct.pack("<I", 767)),
        "jpeg.tif": tiff(colour, [picture(size=(WIDTH, HEIGHT))]),
        "narrow.tif": tiff(colour, [picture(size=(WIDTH - 4, HEIGHT))]),
        "short.tif": tiff(colour, [picture(size=(WIDTH, HEIGHT - 8))]),
        "runs.tif": tiff(runs, [bytes([257 - WIDTH, 9]) * HEIGHT]),
        "long_runs.tif": tiff(runs, [bytes([250 - WIDTH, 9]) * HEIGHT]),
    }
    got, said = decoded(dlpack, tmp_path, files)
    assert sorted(got) == ["jpeg", "palette", "runs"], said
