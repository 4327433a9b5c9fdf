load("//tools/build_defs:script_test.bzl", "script_test")

script_test(
    name = "miss_then_hit_test",
    size = "small",
    args = [
        "$(rootpath //:ccshim)",
        "$(rootpath //:ccshim-cc)",
    ],
    data = [
        "//:ccshim",
        "//:ccshim-c++",
        "//:ccshim-cc",
    ],
    script = "miss_then_hit.sh",
)
