"""What the golden packs hold. Like the packs, these never change."""

import hashlib

INTEGERS = {
    f"{sign}int{bits}": (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if not sign else (0, 2**bits - 1)
    for bits in (8, 16, 32, 64)
    for sign in ("u", "")
}
FLOATS = {
    "float16": (-65504.0, 2.0**-24),
    "bfloat16": (-1.5, 2.0**127),
    "float32": (-(2.0**-149), float("inf")),
    "float64": (0.1, -1.7976931348623157e308),
}
ELEMENTS = {"bool": (False, True)} | INTEGERS | FLOATS
NOISE = hashlib.shake_128(b"dlpk").digest(9000)  # two blocks that do not compress
PIXELS = [[[x, 2 * y, x + y] for x in range(6)] for y in range(4)]


def grid(value):
    return [[value * (x > y) for x in range(6)] for y in range(4)]


# v1-types.dlpk: each field's type, and its values in the three samples.
KEYS = ["", "é/same", "é/same"]
CLASSES, CLASS_IDS = ["cat", "naïve bird"], [-7, 2**40]
METADATA = {"flip_pairs": "0-1", "keypoint_names": "left\nright", "note": "two\nlines"}
GROUPS = {"score": "objects", "word": "words", "span": "words"}
TYPES = {
    "image": ("image", [PIXELS, PIXELS, PIXELS]),
    "second": ("image?", [None, PIXELS, None]),
    "label": ("class", [1, 0, 1]),
    "maybe_label": ("class?", [None, 1, 0]),
    "multi_label": ("classes", [[1, 0], [], [1]]),
    "text": ("text", ["", "é\0\n😀", "a"]),
    "maybe_text": ("text?", [None, "", "b"]),
    "captions": ("texts", [["ab", "", "c"], [], [""]]),
    "pages": ("list<texts>?", [[["a"], [], ["b", "c"]], None, []]),
    "data": ("bytes", [NOISE, b"", bytes(100_000)]),
    "maybe_data": ("bytes?", [b"\xff", None, b""]),
    "pieces": ("list<bytes>", [[b"\0", b""], [], [b"ab"]]),
    "boxes": ("boxes", [[[1, 1, 4, 3], [0, 0, 2.5, 2]], [], [[-1, 0, 9, 4]]]),
    "box_labels": ("classes", [[1, 0], [], [0]]),
    "iscrowd": ("list<bool>", [[False, True], [], [False]]),
    "score": ("list<float32>?", [[0.5, 0.25], [], None]),
    "keypoints": (
        "keypoints[2]",
        [[[[1, 2, 2], [3.5, 1, 1]], [[0, 0, 0], [0, 0, 0]]], [], [[[5, 3, 2], [0, 0, 0]]]],
    ),
    "polygons": (
        "polygons",
        [
            [[[[1, 1], [4, 1], [4, 3], [1, 3]]], []],
            [],
            [[[[0, 0], [1, 0], [1, 4], [0, 4]], [[5, 0], [6, 0], [6, 4], [5, 4]]]],
        ],
    ),
    "run_lengths": ("run_lengths", [[[], [0, 2, 2, 2, 18]], [], [[]]]),
    "word": ("texts", [["a", "b"], [], ["c"]]),
    "span": ("list<int16[2]>", [[[0, 1], [1, 2]], [], [[-3, 3]]]),
    "mask": ("mask", [grid(1), grid(0), grid(255)]),
    "mask16": ("mask<uint16>?", [grid(65535), None, grid(256)]),
    "mask32": ("mask<int32>", [grid(-1), grid(2**31 - 1), grid(0)]),
    "embedding": ("float32[40]", [[0.25] * 40, list(range(40)), [-1] * 40]),
    "ragged": ("int32[2,?]", [[[1, 2], [3, 4]], [[], []], [[5], [6]]]),
    "tracks": ("list<uint16[?,2]>", [[[[1, 2]], [[3, 4]]], [], [[[5, 6], [7, 8]]]]),
    "nested": ("list<list<list<int8>>>", [[[[1], []], [], [[2, -3]]], [], [[[]]]]),
    "deep": ("uint8[1,1,1,1,1,1,1,2]?", [[[[[[[[[1, 2]]]]]]]], None, None]),
}
TYPES |= {name: (name, [low, high, low]) for name, (low, high) in ELEMENTS.items()}
TYPES |= {
    f"{name}s": (f"list<{name}>?", [[high, low], None, []])
    for name, (low, high) in ELEMENTS.items()
}
INSTANCE_MASKS = [
    [["000000", "011100", "011100", "000000"], ["110000", "110000", "000000", "000000"]],
    [],
    [["100001"] * 4],
]

# v1-codecs.dlpk: the start of the SHA-256 of each image's upright RGB pixels.
CODECS = {
    "16-bit.png": "38e69954b191fbc9",
    "411.jpg": "c89afa6ac9e113ef",
    "420.jpg": "392d2487e3838ff7",
    "422.jpg": "245fedef6301a3c5",
    "440.jpg": "6b8ca9cffce2dd66",
    "444.jpg": "b77002da0cbe8a48",
    "a.gif": "c8fb741b5b1adef5",
    "a.tif": "8daf39b1570d76fd",
    "alpha.png": "38e69954b191fbc9",
    "alpha.webp": "9cf4177d13f96835",
    "animated.webp": "38e69954b191fbc9",
    "arithmetic.jpg": "f250031553852c22",
    "bits.png": "161415ae876fa93e",
    "cmyk.jpg": "94af7ac9d3e7a6d7",
    "grey.jpg": "6211e2dee6418ad4",
    "grey.png": "8daf39b1570d76fd",
    "interlaced.png": "38e69954b191fbc9",
    "lossless.webp": "38e69954b191fbc9",
    "lossy.webp": "e22b59097ee7d84c",
    "orientation2.jpg": "97b53cb204b82a07",
    "orientation3.jpg": "392a52f6fe9f006f",
    "orientation4.jpg": "2b085972595561f5",
    "orientation5.jpg": "35291cfde03d51ab",
    "orientation6.jpg": "f17456d3409fd5bf",
    "orientation7.jpg": "10d4582c7ce3c60e",
    "orientation8.jpg": "b186ad902af99098",
    "palette.png": "c8fb741b5b1adef5",
    "progressive.jpg": "f250031553852c22",
    "restarts.jpg": "392d2487e3838ff7",
    "rgb.jpg": "69fd19bcc44fe7c9",
    "rgb.png": "38e69954b191fbc9",
    "thumbnail.jpg": "f250031553852c22",
    "ycck.jpg": "d6c1afc80eba5509",
}
