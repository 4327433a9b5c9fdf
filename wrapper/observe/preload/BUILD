load("//tools/build_defs:layers.bzl", "layer")
load("//tools/build_defs:preload.bzl", "preload_library")

preload_library(
    name = "library",
    srcs = glob(
        ["*.c"],
        exclude = ["bazel_*.c"],
    ),
    hdrs = glob(["*.h"]) + ["//cache/trace:name_set.h"],
)

preload_library(
    name = "bazel_hook",
    srcs = glob(["bazel_*.c"]),
    hdrs = ["bazel.h"],
)

# The wrapper has only the bytes of the libraries.
layer(
    name = "layer",
    exclude = ["*.c"],
    deps = [
        ":bazel_hook",
        ":library",
    ],
)
