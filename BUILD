load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/build_defs:flags.bzl", "COPTS", "STATIC_LINKOPTS")
load("//tools/build_defs:program_link.bzl", "program_link")

package(default_visibility = ["//visibility:public"])

cc_binary(
    name = "ccshim",
    srcs = [
        "//wrapper:main.c",
        "//wrapper:startup.c",
    ],
    copts = COPTS,
    linkopts = STATIC_LINKOPTS,
    deps = [
        "//cache",
        "//wrapper",
    ],
)

cc_binary(
    name = "ccshim-agent",
    deps = ["//cache/agent"],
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
