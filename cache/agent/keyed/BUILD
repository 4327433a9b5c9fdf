load("//tools/build_defs:layers.bzl", "layer")

layer(
    name = "layer",
    deps = ["//proto"],
)
