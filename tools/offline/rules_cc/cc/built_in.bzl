"""Gives cc_common another name, so that defs.bzl can export it under its own."""

# buildifier: disable=native-cc-common
built_in_cc_common = cc_common
