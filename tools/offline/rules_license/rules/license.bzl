"""Offline stand-in: the real platforms and bazel_skylib load this."""

def license(name, **_attributes):
    native.filegroup(name = name, applicable_licenses = [], visibility = ["//visibility:public"])
