"""Offline stand-in for rules_cc: forwards to the rules built into Bazel."""

load(":built_in.bzl", "built_in_cc_common")

cc_common = built_in_cc_common

# buildifier: disable=native-cc-binary
def cc_binary(**attributes):
    native.cc_binary(**attributes)

# buildifier: disable=native-cc-library
def cc_library(**attributes):
    native.cc_library(**attributes)

# buildifier: disable=native-cc-test
def cc_test(**attributes):
    native.cc_test(**attributes)

# buildifier: disable=native-cc-toolchain
def cc_toolchain(**attributes):
    native.cc_toolchain(**attributes)

# buildifier: disable=native-cc-toolchain-suite
def cc_toolchain_suite(**attributes):
    native.cc_toolchain_suite(**attributes)
