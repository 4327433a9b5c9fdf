"""Compiler and linker flags: the Makefile's FLAGS, PRELOAD_FLAGS, LIBS and STATIC, for Bazel."""

# Where this repository is, as an action sees it.
ROOT = Label("//:ccshim").workspace_root or "."

# Another workspace does not read our .bazelrc, and may have a compiler with other warnings.
_HERE_OR_ELSEWHERE = ["-Werror"] if ROOT == "." else ["-O2"]

COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-D_FILE_OFFSET_BITS=64",
    "-Wall",
    "-Wextra",
    "-ffunction-sections",
    "-fdata-sections",
] + _HERE_OR_ELSEWHERE

PRELOAD_FLAGS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-O2",
    "-fPIC",
    "-fvisibility=hidden",
    "-ffreestanding",
    "-fno-stack-protector",
    "-shared",
    "-s",
    "-nostartfiles",
    "-nolibc",
    "-Wl,-z,norelro,--hash-style=both",
]

LIBS = [
    "-llmdb",
    "-lzstd",
    "-linih",
    "-ljansson",
    "-lcrypto",
    "-lpthread",
]

# Loading shared libraries would take longer than the rest of a hit.
STATIC_LINKOPTS = select({
    "//tools/build_defs:linux": [
        "-static",
        "-Wl,--gc-sections",
    ],
    "//conditions:default": [],
})
