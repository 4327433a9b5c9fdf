workspace(name = "ccshim")

load("//tools/build_defs:stand_ins.bzl", "stand_ins_for_bazel_4")

stand_ins_for_bazel_4()
