load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build_defs:flags.bzl", "COPTS", "STATIC_LINKOPTS")
load("//tools/build_defs:program_link.bzl", "program_link")

package(default_visibility = ["//visibility:public"])

cc_binary(
    name = "ccshim",
    srcs = ["//wrapper/main:main.c"],
    copts = COPTS,
    linkopts = STATIC_LINKOPTS,
    deps = ["//wrapper/main:layer"],
)

cc_binary(
    name = "ccshim-agent",
    deps = ["//cache/agent:layer"],
)

[
    program_link(
        name = "ccshim-" + drop_in,
        program = ":ccshim",
    )
    for drop_in in [
        "cc",
        "c++",
        "nvcc",
        "computecpp",
    ]
]
