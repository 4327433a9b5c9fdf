"""What can be compared of nvcc's outputs, which differ between runs by the names of temporaries."""

import re
import struct

SHF_ALLOC = 2
SHT_SYMTAB, SHT_NOBITS = 2, 8
STT_FILE = 4
ELF, EM_CUDA, FATBIN = b"\x7fELF", b"\xbe\x00", b"\x50\xed\x55\xba"
# It has the name of the file that ptxas wrote.
TOOL_NOTE = ".note.nv.tkinfo"
ACCIDENTS = re.compile(rb"tmpxft_[0-9a-f]{8}_[0-9a-f]{8}-\d+|Compile time = [\d.]+ ms")

Parts = dict[str, bytes]


def text_at(table: bytes, offset: int) -> str:
    return table[offset : table.index(b"\0", offset)].decode()


def inside(name: str, data: bytes) -> Parts:
    return {f"{name} {part}": content for part, content in parts_of(data).items()}


def parts_of_elf(data: bytes) -> Parts:
    """A cubin's sections, or those of the host that a program loads; and the symbols' names."""
    start, count, names = struct.unpack_from("<Q12xHH", data, 40)
    headers = [struct.unpack_from("<IIQQQQI", data, start + 64 * index) for index in range(count)]
    contents = [data[offset : offset + size] for *_, offset, size, _ in headers]
    is_cubin = data[18:20] == EM_CUDA
    parts: Parts = {}
    for (name_at, kind, flags, *_, link), content in zip(headers, contents, strict=True):
        name = text_at(contents[names], name_at)
        if (is_cubin or flags & SHF_ALLOC) and kind != SHT_NOBITS and name != TOOL_NOTE:
            parts |= inside(name, content)
        if kind == SHT_SYMTAB:
            symbols = struct.iter_unpack("<IB19x", content)
            found = [text_at(contents[link], at) for at, info in symbols if info & 15 != STT_FILE]
            parts["symbols"] = "\n".join(sorted(found)).encode()
    return parts


def parts_of_fatbins(data: bytes) -> Parts:
    """The images of one or more fatbins, which must not be compressed."""
    parts: Parts = {}
    at = number = 0
    while (at := data.find(FATBIN, at)) >= 0:
        header_size, size = struct.unpack_from("<HQ", data, at + 6)
        at += header_size
        end = at + size
        while at < end:
            header_size, size, gpu = struct.unpack_from("<IQ12xI", data, at + 4)
            at += header_size
            parts |= inside(f"image {number} for {gpu}", data[at : at + size])
            at += size
            number += 1
    return parts


def parts_of(data: bytes) -> Parts:
    if data.startswith(ELF):
        return parts_of_elf(data)
    return parts_of_fatbins(data) if data.startswith(FATBIN) else {"": data}


def comparable(name: str, data: bytes) -> dict[str, str]:
    """The parts of a file or a message, by name."""
    return {
        part.strip(): ACCIDENTS.sub(b"", content).decode("latin-1")
        for part, content in inside(name, data).items()
    }
