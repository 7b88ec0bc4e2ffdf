"""Writes and takes apart journals, from docs/format.md alone."""

import ctypes
import struct

CHUNK = struct.Struct("<6I2Q")
CHUNK_MAGIC = 0x4B4E4843
SYMBOL_STREAM = 2**32 - 1
ZSTD = ctypes.CDLL("libzstd.so.1")


def number(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + number(value >> 7)


def record(kind, *fields, elapsed=None, payload=None):
    payload = payload or b"".join(map(number, fields))
    tag = bytes([kind]) if elapsed is None else bytes([kind | 128]) + number(elapsed)
    return tag + number(len(payload)) + payload


def header(order="<", version=1, flags=0, machine=8, pid=42, lost=0):
    """Of a process that exited with status 3, and was sampled at 100 Hz."""
    words = [0x01020304, version, flags, machine, 4, pid, 1, 1, 0, 1, 1, lost, 28, 0, 1, 3]
    times = [0, 0, 0, 0, 0, 0, 0, 10**7, 0, 0, 0]
    return struct.pack(order + "8s16I16x11Q80s", b"STKFALL\n", *words, *times, b"router")


def chunk(records, stream=0, index=0, order="<", stored=None, time_ns=0, sequence=0):
    """`stored` stands in the file for the records, as when they are compressed."""
    stored = records if stored is None else stored
    sizes = [CHUNK.size + len(stored), len(records)]
    fields = [CHUNK_MAGIC, *sizes, stream, index, 0, time_ns, sequence]
    return struct.pack(order + "6I2Q", *fields) + stored


def through_zstd(function, data, *level):
    out = ctypes.create_string_buffer(1 << 17)
    size = function(out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), *level)
    assert 0 <= size <= len(out)
    return out.raw[:size]


def compressed(records):
    return through_zstd(ZSTD.ZSTD_compress, records, 3)


def sealed_chunks(journal):
    """Yields the header's fields and the records of each chunk of a sealed journal."""
    at = 256
    while at < len(journal):
        fields = CHUNK.unpack_from(journal, at)
        yield fields, through_zstd(ZSTD.ZSTD_decompress, journal[at + CHUNK.size : at + fields[1]])
        at += fields[1]


def unsealed(journal, most_bytes):
    """The start of each stream of a sealed journal, uncompressed."""
    (flags,) = struct.unpack_from("<I", journal, 16)
    return (
        journal[:16]
        + struct.pack("<I", flags & ~1)
        + journal[20:256]
        + b"".join(
            chunk(records[:most_bytes], fields[3], time_ns=fields[6], sequence=fields[7])
            for fields, records in sealed_chunks(journal)
            if fields[4] == 0
        )
    )
