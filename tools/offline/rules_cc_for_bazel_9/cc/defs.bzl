"""Offline stand-in for rules_cc on Bazel 9, which has no C++ rules of its own to forward to."""

load(":cc_library.bzl", _cc_binary = "cc_binary", _cc_library = "cc_library")
load(":toolchain.bzl", _cc_common = "cc_common", _cc_toolchain = "cc_toolchain")

cc_binary = _cc_binary
cc_common = _cc_common
cc_library = _cc_library
cc_toolchain = _cc_toolchain

# buildifier: disable=native-cc-toolchain-suite
def cc_toolchain_suite(**attributes):
    native.cc_toolchain_suite(**attributes)
