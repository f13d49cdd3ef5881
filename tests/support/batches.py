"""Reads what the helper program `dump_batches` writes."""

import collections
import io
import math

import numpy as np


def parse_rows(dump):
    stream = io.BytesIO(dump)
    columns = collections.defaultdict(list)
    while line := stream.readline():
        name, dtype, *shape = line.decode().split()
        shape = [int(side) for side in shape]
        content = stream.read(math.prod(shape) * np.dtype(dtype).itemsize)
        columns[name].extend(np.frombuffer(content, dtype).reshape(shape))
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
