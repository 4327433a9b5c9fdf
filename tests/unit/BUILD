load("@rules_cc//cc:defs.bzl", "cc_test")
load("//tools/build_defs:flags.bzl", "COPTS")

[
    cc_test(
        name = source[:-len(".c")],
        size = "small",
        srcs = [source] + glob(
            ["*.h"],
            allow_empty = True,
        ),
        copts = COPTS,
        linkopts = ["-lcmocka"],
        deps = ["//wrapper/main:layer"] + (["//cache/agent:layer"] if source == "agent_test.c" else []),
    )
    for source in glob(["*_test.c"])
]
