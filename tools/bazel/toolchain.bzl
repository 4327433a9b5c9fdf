"""A cc_toolchain whose compiler is one of ccshim's drop-ins."""

load("@rules_cc//cc:defs.bzl", "cc_toolchain", "cc_toolchain_suite")
load(":config.bzl", "plain_toolchain_config")
load(":cpp_modules.bzl", "HAS_CPP_MODULES", "SCANNER_TOOL")
load(":names.bzl", "DROP_INS", "LABELS", "REAL_DROP_IN", "SCANNER", "SCANNER_SCRIPT", "TOOLS")

def _present(patterns):
    return native.glob(patterns, allow_empty = True)

def ccshim_cc_toolchain(
        name,
        cpu = "k8",
        drop_in = "cc",
        tool_prefix = "/usr/bin/",
        tool_paths = {},
        config = None,
        files = [],
        exec_compatible_with = [],
        target_compatible_with = [],
        **config_attributes):
    """Defines the toolchain `name`, and `name`_suite for --crosstool_top.

    The package must have the drop-in and a ccshim.conf, as a ccshim_toolchain_repository does. Both
    are inputs of every compile and link, and so is anything under compilers/.

    Args:
      name: What to give to register_toolchains or --extra_toolchains.
      cpu: Its value of --cpu.
      drop_in: "cc", "nvcc" or "computecpp": the tool_path of gcc is ccshim-`drop_in`.
      tool_prefix: What the paths of ar, strip and the other tools start with.
      tool_paths: The paths of those that start otherwise, by name.
      config: A cc_toolchain_config of your own, with that tool_path, in place of the plain one.
      files: More inputs, such as a sysroot.
      exec_compatible_with: As for `toolchain`.
      target_compatible_with: As for `toolchain`.
      **config_attributes: For the plain configuration; see config.bzl.
    """
    if drop_in not in DROP_INS:
        fail("drop_in is %r; expected one of %s" % (drop_in, ", ".join(DROP_INS)))
    if config and (config_attributes or tool_paths):
        fail("flags and tool_paths have no effect beside `config`; put them in that rule")
    wrapper = "ccshim-" + drop_in
    scanner = _present([SCANNER, SCANNER_SCRIPT]) if HAS_CPP_MODULES else []
    if not config:
        config = name + "_config"
        paths = {tool: tool_prefix + tool for tool in TOOLS}
        if SCANNER_SCRIPT in scanner:
            paths[SCANNER_TOOL] = SCANNER_SCRIPT

            # Bazel writes its maps of modules in gcc's format unless the compiler has this name.
            config_attributes.setdefault("compiler", "clang")
        paths.update(tool_paths)
        paths["gcc"] = wrapper
        plain_toolchain_config(name = config, cpu = cpu, tool_paths = paths, **config_attributes)

    compilers = [wrapper, "ccshim.conf"] + scanner + _present(["compilers/**"])
    tools = []
    if _present([REAL_DROP_IN + wrapper]):
        compilers += [REAL_DROP_IN + wrapper, "//" + LABELS]
        tools = _present([start + tool for start in ["**/", "**/*-"] for tool in TOOLS])

    inputs = name + "_inputs"
    others = name + "_files"
    native.filegroup(name = inputs, srcs = compilers + [name + "_own_files"])
    native.filegroup(name = others, srcs = tools + [name + "_own_files"])
    native.filegroup(name = name + "_own_files", srcs = files)
    native.filegroup(name = name + "_all_files", srcs = [inputs, others])
    cc_toolchain(
        name = name + "_cc",
        all_files = name + "_all_files",
        ar_files = others,
        as_files = inputs,
        compiler_files = inputs,
        dwp_files = others,
        linker_files = inputs,
        objcopy_files = others,
        strip_files = others,
        supports_param_files = True,
        toolchain_config = config,
    )
    cc_toolchain_suite(
        name = name + "_suite",
        toolchains = {cpu: name + "_cc"},
        visibility = ["//visibility:public"],
    )
    native.toolchain(
        name = name,
        exec_compatible_with = exec_compatible_with,
        target_compatible_with = target_compatible_with,
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
        visibility = ["//visibility:public"],
    )
