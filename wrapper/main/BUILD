load("//tools/build_defs:layers.bzl", "layer")

exports_files(
    glob(["*.c"]),
    visibility = ["//:__pkg__"],
)

# The program has the sources. This gives it, and the tests, every layer below.
layer(
    name = "layer",
    exclude = ["*.c"],
)
