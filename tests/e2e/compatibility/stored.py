"""Edits stored files, by their description in docs/journal.md and docs/formats.md."""

import ctypes
import functools
import zlib

SEGMENT_HEADER_BYTES = 8
START, RECORD = 0x18, 0x7E
DATA = 1
ZSTD = 2
# Places in a frame.
FRAME_VERSION, FRAME_KIND, FRAME_KEY, FRAME_PAYLOAD = 13, 14, 31, 39
# Places in a block.
BLOCK_VERSION, BLOCK_COMPRESSION, BLOCK_CONTENTS = 4, 5, 10


def _masked(payload, key):
    mask = bytearray()
    while len(mask) < len(payload):
        word = key = (key + 0x9E3779B97F4A7C15) % 2**64
        word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        word = (word ^ word >> 27) * 0x94D049BB133111EB % 2**64
        mask += (word ^ word >> 31).to_bytes(8, "little")
    return bytes(a ^ b for a, b in zip(payload, mask, strict=False))


def _flip_mask(frame):
    key = int.from_bytes(frame[FRAME_KEY:FRAME_PAYLOAD])
    frame[FRAME_PAYLOAD:] = _masked(frame[FRAME_PAYLOAD:], key)


def _records(data):
    """Where each record's frame begins, and the frame unmasked and without its checksum."""
    start = SEGMENT_HEADER_BYTES
    while start < len(data) and data[start] in (START, RECORD):
        end = start + 1 + int.from_bytes(data[start + 1 : start + 5])
        if data[start] == RECORD:
            frame = bytearray(data[start:end])
            _flip_mask(frame)
            yield start, frame
        start = end + 4


def segments(folder):
    return sorted(folder.rglob("edits_*"))


def frames(folder):
    """Every record of the journals below `folder`, unmasked."""
    return [frame for path in segments(folder) for _, frame in _records(path.read_bytes())]


def edit_frames(folder, edit):
    """`edit` changes an unmasked frame in place, but not its length. Some frame must change."""
    changed = False
    for path in segments(folder):
        before = path.read_bytes()
        data = bytearray(before)
        for start, frame in _records(before):
            edit(frame)
            _flip_mask(frame)
            data[start : start + len(frame) + 4] = frame + zlib.crc32(frame).to_bytes(4)
        changed |= data != before
        path.write_bytes(data)
    assert changed, f"no record in {folder} has what was to be edited"


@functools.cache
def _xxh3():
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    function.restype = ctypes.c_uint64
    return lambda data, seed: function(bytes(data), len(data), seed)


def blocks(path):
    """Where each block of a blob begins, and the block without its checksum."""
    data, start = path.read_bytes(), 0
    while start < len(data):
        size = int.from_bytes(data[start : start + 4])
        yield start, bytearray(data[start : start + size - 8])
        start += size


def uncompressed(block):
    """The same block with no compression. It may have none, or zstd."""
    stored, size = bytes(block[BLOCK_CONTENTS:]), int.from_bytes(block[6:BLOCK_CONTENTS])
    if block[BLOCK_COMPRESSION] == ZSTD:
        contents = ctypes.create_string_buffer(size)
        sizes = ctypes.c_size_t(size), ctypes.c_size_t(len(stored))
        library = ctypes.CDLL("libzstd.so.1")
        assert library.ZSTD_decompress(contents, sizes[0], stored, sizes[1]) == size
        stored = contents.raw
    head = (BLOCK_CONTENTS + size + 8).to_bytes(4) + bytes([block[BLOCK_VERSION], 0])
    return bytearray(head + size.to_bytes(4) + stored)


def edit_blocks(path, edit):
    """`edit` changes a block in place. Only the last one's length may change."""
    data = bytearray()
    for start, block in blocks(path):
        edit(block)
        data += block + _xxh3()(block, _xxh3()(path.name.encode(), start)).to_bytes(8)
    path.write_bytes(data)


def files(folder):
    """The bytes of each file below `folder`, by its name there."""
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}
