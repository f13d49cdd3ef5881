"""Checks a seek index against its JPEG, following spec/seek-index.md and ITU-T T.81 alone."""

import struct
from itertools import count

SOF0, SOF1, DHT, RST0, EOI, SOS, DRI, COM = 0xC0, 0xC1, 0xC4, 0xD0, 0xD9, 0xDA, 0xDD, 0xFE


class Scan:
    """Reads entropy-coded bits. `at` never rests on a stuffed zero."""

    def __init__(self, data):
        self.data, self.at, self.used = data, 0, 0

    def position(self):
        return 8 * self.at + self.used

    def bits(self, length):
        value = 0
        for _ in range(length):
            value = value << 1 | self.data[self.at] >> (7 - self.used) & 1
            self.used += 1
            if self.used == 8:
                self.at, self.used = self.at + (2 if self.data[self.at] == 0xFF else 1), 0
        return value

    def symbol(self, table):
        code = 1
        while code not in table:
            code = code << 1 | self.bits(1)
        return table[code]

    def block(self, dc_table, ac_table):
        """Passes over a block, and gives its DC difference."""
        size = self.symbol(dc_table)
        difference = self.bits(size)
        if size and difference < 1 << (size - 1):
            difference -= (1 << size) - 1
        coefficient = 1
        while coefficient < 64 and (symbol := self.symbol(ac_table)):
            self.bits(symbol & 15)
            coefficient += 1 + (symbol >> 4)
        return difference

    def marker(self):
        """Passes over the next marker, and gives its code and the offset of its first byte."""
        self.bits(-self.used % 8)
        start = self.at
        while self.data[self.at] == 0xFF:
            self.at += 1
        assert self.at > start
        self.at += 1
        return self.data[self.at - 1], start


def huffman_tables(segment):
    """Yields each table's number and its symbols by code; a leading 1 marks a code's length."""
    while segment:
        table, code, symbols = {}, 0, iter(segment[17:])
        for length, codes in enumerate(segment[1:17], 1):
            table |= {1 << length | code + i: next(symbols) for i in range(codes)}
            code = 2 * (code + codes)
        yield segment[0], table
        segment = segment[17 + len(table) :]


def segments(file):
    """Yields the offset with fill bytes, the marker, the content and the end of each segment."""
    end = 2
    while True:
        start = end
        at = next(at for at in count(start) if file[at] != 0xFF)
        end = at + 1 + int.from_bytes(file[at + 1 : at + 3], "big")
        yield start, file[at], file[at + 3 : end], end


class Jpeg:
    def __init__(self, file):
        self.file, self.tables_at, self.interval, tables = file, None, 0, {}
        for start, marker, content, self.scan_at in segments(file):
            if self.tables_at is None and marker >> 4 != 0xE and marker != COM:
                self.tables_at = start
            if marker in (SOF0, SOF1):
                height, width = struct.unpack(">HH", content[1:5])
                factors = [divmod(byte, 16) for byte in content[7::3]]
            elif marker == DHT:
                tables |= huffman_tables(content)
            elif marker == DRI:
                self.interval = int.from_bytes(content, "big")
            elif marker == SOS:
                break
        factors = factors if len(factors) > 1 else [(1, 1)]
        across, down = factors[0]
        self.mcu_shape = (across - 1) | (down - 1) << 1
        self.rows, self.columns = -(-height // (8 * down)), -(-width // (8 * across))
        self.blocks = [
            (component, tables[chosen >> 4], tables[16 | chosen & 15])
            for component, chosen in enumerate(content[2:-3:2])
            for _ in range(factors[component][0] * factors[component][1])
        ]

    def walk(self):
        """Gives (position, three predictors) before every MCU, and the scan's size."""
        scan, predictors, states = Scan(self.file[self.scan_at :]), [0, 0, 0], []
        for mcu in range(self.rows * self.columns):
            if self.interval and mcu and mcu % self.interval == 0:
                assert scan.marker()[0] == RST0 + (mcu // self.interval - 1) % 8
                predictors = [0, 0, 0]
            states.append((scan.position(), *predictors))
            for component, dc_table, ac_table in self.blocks:
                predictors[component] += scan.block(dc_table, ac_table)
        marker, size = scan.marker()
        assert marker == EOI
        return states, size


def read_entries(index, scan_size):
    wraps = struct.unpack_from(f"<{scan_size >> 25}I", index, 16)
    for number, (word,) in enumerate(struct.iter_unpack("<Q", index[16 + 4 * len(wraps) :])):
        position = word % 2**28 + 2**28 * sum(wrap <= number for wrap in wraps)
        yield position, *(((word >> shift & 4095) ^ 2048) - 2048 for shift in (28, 40, 52))


def check(index, file):
    """Asserts that every byte of the index is right, and gives the number of entries."""
    jpeg = Jpeg(file)
    states, scan_size = jpeg.walk()
    version, mcu_shape, spacing, *offsets = struct.unpack_from("<2BH3I", index)
    assert (version, mcu_shape) == (1, jpeg.mcu_shape)
    assert offsets == [jpeg.tables_at, jpeg.scan_at, scan_size]
    columns = range(0, jpeg.columns, spacing) if spacing else []
    wanted = [states[row * jpeg.columns + column] for row in range(jpeg.rows) for column in columns]
    assert list(read_entries(index, scan_size)) == wanted
    assert (min(spacing, jpeg.columns) or len(states)) * len(jpeg.blocks) <= 480
    return len(wanted)
