"""Offline stand-in: Bazel's own package of test tools loads this."""

def sh_binary(name, srcs):
    native.filegroup(name = name, srcs = srcs)
