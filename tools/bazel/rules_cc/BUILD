load(":functions.bzl", "rules_cc_functions")

rules_cc_functions(
    name = "rules_cc",
    visibility = ["//visibility:public"],
)
