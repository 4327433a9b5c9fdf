load("@rules_cc//cc:defs.bzl", "cc_binary")

platform(
    name = "arm32",
    constraint_values = [
        "@platforms//cpu:arm",
        "@platforms//os:linux",
    ],
)

# The rule in toolchain/ccshim.conf turns this flag into ARM's.
cc_binary(
    name = "hello",
    srcs = ["hello.cc"],
    copts = ["-msse4.2"],
)
