load("@rules_cc//cc:defs.bzl", "cc_binary")

platform(
    name = "darwin_arm64",
    constraint_values = [
        "@platforms//cpu:aarch64",
        "@platforms//os:osx",
    ],
)

# Written for Linux. No Darwin linker takes these options; the built-in rules mend them.
cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
    copts = ["-fopenmp"],
    linkopts = [
        "-Wl,-zmuldefs",
        "-lgomp",
    ],
)
