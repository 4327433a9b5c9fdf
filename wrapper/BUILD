load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build_defs:flags.bzl", "COPTS")

exports_files(
    ["main.c"],
    visibility = ["//:__pkg__"],
)

# Not visible to //cache: dependencies point from the wrapper to the cache alone.
cc_library(
    name = "wrapper",
    srcs = glob(
        ["**/*.c"],
        exclude = ["main.c"],
    ),
    hdrs = glob(["**/*.h"]),
    copts = COPTS,
    linkstatic = True,
    # rule.c includes it through the assembler.
    textual_hdrs = ["mend/builtin.conf"],
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//cache"],
)
