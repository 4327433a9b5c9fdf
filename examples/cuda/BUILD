load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library")

# As in TensorFlow, `-x cuda` sends a source to nvcc, and all else goes to the host compiler.
cc_library(
    name = "kernel",
    srcs = ["kernel.cu.cc"],
    hdrs = ["kernel.h"],
    copts = [
        "-x",
        "cuda",
        "--cuda-gpu-arch=sm_80",
    ],
    linkopts = [
        "-lcudart_static",
        "-ldl",
        "-lpthread",
        "-lrt",
    ],
)

cc_binary(
    name = "square",
    srcs = ["square.cc"],
    deps = [":kernel"],
)
