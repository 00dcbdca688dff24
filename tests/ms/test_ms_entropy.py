"""Entropy-coded weights. bench/mindspore.py has files from the converter itself."""

import heapq
import struct
from collections import Counter

import numpy as np
import pytest
from harness import expect, refused
from harness.ms import TAGS, MsModel, quant

END = 128
VALUES = np.random.default_rng(0).laplace(0, 9, (40, 6)).clip(-128, 127).astype(np.int8)
VALUES[0, :2] = -128, 127


def huffman(values):
    symbols = [*values.ravel().tolist(), END]
    heap = sorted((count, [symbol]) for symbol, count in Counter(symbols).items())
    codes = dict.fromkeys(symbols, "")
    while len(heap) > 1:
        pair = heapq.heappop(heap), heapq.heappop(heap)
        for bit, (_, members) in enumerate(pair):
            codes |= {symbol: f"{bit}{codes[symbol]}" for symbol in members}
        heapq.heappush(heap, (pair[0][0] + pair[1][0], pair[0][1] + pair[1][1]))
    lists = "#".join("".join(f"{x} " for x in side) for side in (codes, codes.values()))
    bits = [int(bit) for symbol in symbols for bit in codes[symbol]]
    return f"{lists}#".encode() + np.packbits(bits).tobytes()


def fse(values, log=9):
    """A symbol's states, in their order, are the numbers from its frequency up to twice that."""
    size = 1 << log
    distinct, symbols, frequencies = np.unique(values, return_inverse=True, return_counts=True)
    frequencies[frequencies.argmax()] += size - frequencies.sum()
    table = np.empty(size, int)
    table[np.arange(size) * (size // 2 + size // 8 + 3) % size] = np.repeat(
        range(len(distinct)), frequencies
    )
    state, bits = size, ""
    for symbol in symbols.ravel():
        shed = 0
        while state >> shed >= 2 * frequencies[symbol]:
            shed += 1
        bits += f"{state:b}"[log + 1 - shed :]
        state = size + np.flatnonzero(table == symbol)[(state >> shed) - frequencies[symbol]]
    bits += f"{state:b}"[1:]
    words = [int(bits[i : i + 64].ljust(64, "0"), 2) for i in range(0, len(bits) + 1, 64)]
    lists = frequencies.astype(np.uint32), distinct.astype(values.dtype.kind + "4")
    padded = b"".join(np.pad(x, (0, len(x) % 2)).tobytes() for x in lists)
    header = struct.pack("<HHI", len(distinct), log, len(words))
    return header + padded + np.array(words, np.uint64).tobytes() + bytes([len(bits) % 64])


def table_model(method, change=bytes):
    m, rows = MsModel(), np.arange(len(VALUES), dtype=np.int32)
    if method == "floats":
        table = m.tensor("float32", VALUES.shape, [], change(fse(VALUES / np.float32(4))), 3)
    else:
        data, code = (huffman(VALUES), 0) if method == "Huffman" else (fse(VALUES), 5)
        table = m.tensor(
            "int8", VALUES.shape, [quant(0.25) | {6: np.bool_(True)}], change(data), code
        )
        m.tensors[table][10] = np.bool_(method == "Huffman")
    m.op(TAGS["Gather"], [table, m.feed(rows), np.int32([0])], quant_kind=4)
    return m


@pytest.mark.parametrize("method", ["Huffman", "floats", "integers"])
def test_weights_are_decoded(method):
    expect(table_model(method), None, [VALUES / np.float32(4)])
    refused(table_model(method, lambda data: data[:-9]), None, "code is damaged")
    refused(
        table_model(method, lambda data: data[:8] + b"\xff" + data[9:]), None, "code is damaged"
    )
