"""Compiler and linker flags: the Makefile's FLAGS, LIBS and STATIC, for Bazel."""

COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-D_FILE_OFFSET_BITS=64",
    "-Wall",
    "-Wextra",
    "-Werror",
    "-ffunction-sections",
    "-fdata-sections",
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
