filegroup(
    name = "sdk",
    srcs = glob(["usr/**"]),
    visibility = ["//visibility:public"],
)
