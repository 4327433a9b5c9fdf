"""Moving entries between sandboxes, and taking an archive apart to inspect or forge it."""

import ctypes
import re
import struct
from collections.abc import Callable
from pathlib import Path

import zstandard

from support.sandbox import Sandbox

START = b"ccshim archive 1\n"
Blocks = list[tuple[bytes, bytes]]


def export(box: Sandbox, *options: str, **more) -> tuple[Path, int]:
    """The archive, and how many entries it has."""
    path = box.root / "entries.ccshim"
    said = box.succeed([box.program, "export", *options, path], **more)
    return path, int(re.match(r"Exported ([\d,]+) entr", said)[1].replace(",", ""))


def take_in(box: Sandbox, path: Path) -> str:
    return box.succeed([box.program, "import", path]).strip()


def carry(source: Sandbox, target: Sandbox, *options: str) -> str:
    return take_in(target, export(source, *options)[0])


def checksum(offset: int, kind: bytes, payload: bytes) -> bytes:
    xxh3 = ctypes.CDLL("libxxhash.so.0").XXH3_64bits_withSeed
    xxh3.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
    xxh3.restype = ctypes.c_uint64
    return struct.pack("<Q", xxh3(payload, len(payload), offset << 8 | kind[0]))


def split(data: bytes) -> Blocks:
    """Each block's kind and its payload, decompressed."""
    blocks, at = [], len(START)
    while at < len(data):
        kind, size = struct.unpack_from("<cI", data, at)
        payload = data[at + 5 : at + 5 + size]
        blocks.append((kind, payload and zstandard.decompress(payload)))
        at += 5 + size + 8
    return blocks


def join(blocks: Blocks) -> bytes:
    data = START
    for kind, plain in blocks:
        payload = plain and zstandard.compress(plain)
        data += (
            struct.pack("<cI", kind, len(payload)) + payload + checksum(len(data), kind, payload)
        )
    return data


def number(value: int) -> bytes:
    return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])


def string(text: str) -> bytes:
    return number(len(text.encode()) + 1) + text.encode() + b"\0"


def take_number(data: bytes, at: int) -> tuple[int, int]:
    """The number, and where it ends."""
    end = next(i for i in range(at, len(data)) if data[i] < 128) + 1
    return sum((byte & 127) << 7 * i for i, byte in enumerate(data[at:end])), end


def forge(path: Path, edit: Callable[[bytes], bytes]) -> None:
    """Change the content of an archive's only entry, and keep its checksums sound."""
    blocks = split(path.read_bytes())
    (index,) = (i for i, (kind, _) in enumerate(blocks) if kind == b"E")
    plain = blocks[index][1]
    _, head_end = take_number(plain, 32)
    size, start = take_number(plain, head_end)
    assert start + size == len(plain)
    forged = edit(plain[start:])
    assert forged != plain[start:]
    blocks[index] = (b"E", plain[:head_end] + number(len(forged)) + forged)
    path.write_bytes(join(blocks))
