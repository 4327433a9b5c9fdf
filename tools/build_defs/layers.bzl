"""The folders of C code, lowest first. Each may include only itself and those before it.

Bazel and make both enforce this. The Makefile reads the list as text, so keep one folder a line.
"""

load("@rules_cc//cc:defs.bzl", "cc_library")
load(":flags.bzl", "COPTS", "LIBS", "ROOT")

SHARED_LAYERS = [
    "cache/util",
    "cache/config",
    "cache/store",
    "cache/trace",
    "cache/ipc",
]

AGENT_LAYERS = [
    "cache/agent/backend",
    "cache/agent/keyed",
    "cache/agent/http",
    "cache/agent/folder",
    "cache/agent/reapi",
    "cache/agent",
]

WRAPPER_LAYERS = [
    "wrapper/print",
    "wrapper/args",
    "wrapper/process",
    "wrapper/compiler",
    "wrapper/mentions",
    "wrapper/step",
    "wrapper/observe/interface",
    "wrapper/observe/preload",
    "wrapper/observe/seccomp",
    "wrapper/observe/compiler",
    "wrapper/observe",
    "wrapper/result",
    "wrapper/governor",
    "wrapper/mend",
    "wrapper/remedy",
    "wrapper/remote_cache",
    "wrapper/remote_exec",
    "wrapper/why",
    "wrapper/pipeline",
    "wrapper/driver",
    "wrapper/cli/common",
    "wrapper/cli/archive",
    "wrapper/cli/report",
    "wrapper/cli/bazel",
    "wrapper/cli/doctor",
    "wrapper/cli",
    "wrapper/main",
]

def _label(folder):
    return Label("//%s:layer" % folder)

def layer(name, deps = [], linkopts = [], exclude = []):
    """The library of this folder's C files. It can include only from the layers below.

    Args:
      name: always "layer".
      deps: what it needs besides the layers below.
      linkopts: libraries that it needs besides LIBS.
      exclude: sources to leave out.
    """
    folder = native.package_name()
    stack = SHARED_LAYERS + (AGENT_LAYERS if folder in AGENT_LAYERS else WRAPPER_LAYERS)
    cc_library(
        name = name,
        srcs = native.glob(["*.c"], exclude = exclude, allow_empty = True),
        hdrs = native.glob(["*.h"], allow_empty = True),
        # Data files are included through the assembler, which is what needs the -I.
        textual_hdrs = native.glob(["*"], exclude = ["*.c", "*.h", "BUILD"], allow_empty = True),
        copts = COPTS + ["-I" + ROOT],
        linkopts = linkopts + LIBS,
        linkstatic = True,
        visibility = ["//:__subpackages__"],
        deps = deps + [_label(below) for below in stack[:stack.index(folder)]],
    )
