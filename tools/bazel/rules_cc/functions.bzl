"""Hands a function of rules_cc to config.bzl, which cannot load it on every version of Bazel."""

load("@rules_cc//cc:defs.bzl", "cc_common")

def _functions_impl(_ctx):
    return [platform_common.ToolchainInfo(create_config = cc_common.create_cc_toolchain_config_info)]

rules_cc_functions = rule(implementation = _functions_impl)
