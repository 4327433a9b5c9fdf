load("//tools/build_defs:layers.bzl", "layer")
load("//tools/build_defs:preload.bzl", "preload_library")

preload_library(
    name = "library",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]) + ["//cache/trace:name_set.h"],
)

# The wrapper has only the bytes of the library.
layer(
    name = "layer",
    exclude = ["*.c"],
    deps = [":library"],
)
