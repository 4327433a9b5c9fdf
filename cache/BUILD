load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build_defs:flags.bzl", "COPTS", "LIBS")

cc_library(
    name = "cache",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    copts = COPTS,
    linkopts = LIBS,
    linkstatic = True,
    visibility = [
        "//:__pkg__",
        "//cache/agent:__pkg__",
        "//tests:__subpackages__",
        "//wrapper:__subpackages__",
    ],
)
