# For other workspaces: load("@ccshim//tools/bazel:toolchain.bzl", "ccshim_cc_toolchain").
exports_files(glob(["*.bzl"]))
