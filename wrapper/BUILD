load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build_defs:flags.bzl", "COPTS", "ROOT")

PROGRAM_ONLY = [
    "main.c",
    "startup.c",
]

exports_files(
    PROGRAM_ONLY,
    visibility = ["//:__pkg__"],
)

# Not visible to //cache: dependencies point from the wrapper to the cache alone.
cc_library(
    name = "wrapper",
    srcs = glob(
        ["**/*.c"],
        exclude = PROGRAM_ONLY,
    ),
    hdrs = glob(["**/*.h"]),
    copts = COPTS + ["-I" + ROOT],
    linkstatic = True,
    # These are included through the assembler, which is what needs that -I.
    textual_hdrs = glob(
        ["**/*.*"],
        exclude = [
            "**/*.c",
            "**/*.h",
        ],
    ),
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//cache"],
)
