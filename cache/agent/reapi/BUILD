load("//tools/build_defs:layers.bzl", "layer")

# The only layer that links gRPC, which takes longer to load than a whole hit does.
layer(
    name = "layer",
    linkopts = [
        "-lgrpc",
        "-lgpr",
    ],
    deps = ["//proto"],
)
