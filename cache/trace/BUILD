load("//tools/build_defs:layers.bzl", "layer")

layer(name = "layer")

exports_files(
    ["name_set.h"],
    visibility = ["//wrapper/observe/preload:__pkg__"],
)
