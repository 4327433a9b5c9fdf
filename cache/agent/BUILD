load("@rules_cc//cc:defs.bzl", "cc_library")
load("//tools/build_defs:flags.bzl", "COPTS")

# The only target that links gRPC, which takes longer to load than a whole hit does.
cc_library(
    name = "agent",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        allow_empty = True,
    ),
    copts = COPTS,
    linkopts = [
        "-lgrpc",
        "-lgpr",
    ],
    linkstatic = True,
    visibility = ["//:__pkg__"],
    deps = [
        "//cache",
        "//proto",
    ],
)
