"""The library that ccshim preloads into compilers, as the bytes of a C array."""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":flags.bzl", "PRELOAD_FLAGS", "ROOT")

def preload_library(name, srcs, hdrs):
    """Makes NAME.inc, and a library that has it as a header.

    A cc_binary would get the toolchain's own libraries and sanitizers, so this calls the compiler.

    Args:
      name: of the library.
      srcs: the C files.
      hdrs: all that they include.
    """
    sources = " ".join(["$(location %s)" % source for source in srcs])
    native.genrule(
        name = name + "_bytes",
        srcs = srcs + hdrs,
        outs = [name + ".inc"],
        cmd = select({
            "//tools/build_defs:linux": (
                "$(CC) $(CC_FLAGS) %s -I%s -o $@.so %s && " % (" ".join(PRELOAD_FLAGS), ROOT, sources) +
                "od -An -v -tu1 $@.so | sed 's/[0-9][0-9]*/&,/g' >$@ && rm $@.so"
            ),
            "//conditions:default": "touch $@",
        }),
        toolchains = [
            "@bazel_tools//tools/cpp:cc_flags",
            "@bazel_tools//tools/cpp:current_cc_toolchain",
        ],
    )
    cc_library(name = name, textual_hdrs = [name + ".inc"])
