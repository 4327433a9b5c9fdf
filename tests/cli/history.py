"""Journal records in the stored format, for histories too long or too odd to build for real."""

import ctypes
import ctypes.util
import functools
from collections.abc import Callable, Iterable

import pytest

from support.sandbox import Sandbox

EPOCH_MS = 1_700_000_000_000
OUTCOMES = ["hit", "miss", "bypass", "zero", "note"]
REMOTE_HIT, REMOTE_RUN = 1 << 1, 1 << 6


@functools.cache
def _xxh3() -> Callable[[bytes, int], int]:
    library = ctypes.CDLL(ctypes.util.find_library("xxhash") or pytest.skip("needs libxxhash"))
    library.XXH3_64bits.argtypes = [ctypes.c_char_p, ctypes.c_size_t]
    library.XXH3_64bits.restype = ctypes.c_uint64
    return library.XXH3_64bits


def _numbers(*numbers: int) -> bytes:
    encoded = bytearray()
    for number in numbers:
        while number >= 0x80:
            encoded.append(number & 0x7F | 0x80)
            number >>= 7
        encoded.append(number)
    return bytes(encoded)


def _texts(*texts: str) -> bytes:
    raw = (text.encode(errors="surrogateescape") for text in texts)
    return b"".join(_numbers(len(text) + 1) + text + b"\0" for text in raw)


def record(outcome: str, source: str = "", start_ms: int = 0, ms: int = 10, **more) -> bytes:
    """`more` has any other field of struct record."""

    def numbers(*names: str) -> bytes:
        return _numbers(*(more.get(name, 0) for name in names))

    body = (
        _numbers(OUTCOMES.index(outcome))
        + numbers("reason", "extra_counters")
        + _numbers(EPOCH_MS + start_ms + ms, ms * 1000)
        + numbers("saved_us", "serial")
        + bytes(24)
        + _texts(more.get("cwd", "/src"), source, more.get("output", source + ".o"))
        + _texts(more.get("why", ""))
        + numbers("exit_code", "peak_memory", "waited_us")
        + _texts(*(more.get(name, "") for name in ("rules", "fallback", "culprit", "trouble")))
    )
    return b"\xc5j1" + _numbers(len(body)) + body + _xxh3()(body, len(body)).to_bytes(8, "little")


def append(box: Sandbox, records: Iterable[bytes]) -> None:
    (box.cache / "v1").mkdir(parents=True, exist_ok=True)
    with (box.cache / "v1/journal").open("ab") as journal:
        journal.writelines(records)
