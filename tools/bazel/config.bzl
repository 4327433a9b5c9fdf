"""A plain toolchain configuration: tools, and lists of flags on top of Bazel's own."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path", "with_feature_set")
load(":cpp_modules.bzl", "CPP_MODULE_ACTIONS", "cpp_module_action_configs", "cpp_module_features")

# Bazel 9 has this function only in rules_cc, and the rules_cc of Bazel 6 and earlier lacks it. A
# load cannot depend on the version, but an attribute can.
# buildifier: disable=native-cc-common
_BUILT_IN_CREATE = getattr(cc_common, "create_cc_toolchain_config_info", None)

_CXX = CPP_MODULE_ACTIONS + [
    ACTION_NAMES.cpp_compile,
    ACTION_NAMES.cpp_header_parsing,
    ACTION_NAMES.linkstamp_compile,
]
_COMPILES = _CXX + [ACTION_NAMES.assemble, ACTION_NAMES.preprocess_assemble, ACTION_NAMES.c_compile]
_LINKS = [
    ACTION_NAMES.cpp_link_executable,
    ACTION_NAMES.cpp_link_dynamic_library,
    ACTION_NAMES.cpp_link_nodeps_dynamic_library,
]
_REPRODUCIBLE = ["-Wno-builtin-macro-redefined"] + [
    "-D__%s__=\"redacted\"" % name
    for name in ["DATE", "TIME", "TIMESTAMP"]
]

def _flag_sets(actions, flags):
    return [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])] if flags else []

def _features(attr):
    # Bazel puts the first two before a target's own flags, and the last after its libraries.
    return [
        feature(
            name = "default_compile_flags",
            enabled = True,
            flag_sets = _flag_sets(_COMPILES, _REPRODUCIBLE + attr.compile_flags) +
                        _flag_sets(_CXX, attr.cxx_flags) + [
                flag_set(
                    actions = _COMPILES,
                    flag_groups = [flag_group(flags = flags)],
                    with_features = [with_feature_set(features = [mode])],
                )
                for mode, flags in [("dbg", attr.dbg_compile_flags), ("opt", attr.opt_compile_flags)]
                if flags
            ],
        ),
        feature(name = "default_link_flags", enabled = True, flag_sets = _flag_sets(_LINKS, attr.link_flags)),
        feature(name = "link_libs", enabled = True, flag_sets = _flag_sets(_LINKS, attr.link_libs)),
        feature(name = "supports_pic", enabled = True),
        feature(name = "dbg"),
        feature(name = "opt"),
    ]

def _config_impl(ctx):
    attr = ctx.attr
    create = _BUILT_IN_CREATE or attr._rules_cc[platform_common.ToolchainInfo].create_config
    return create(
        ctx = ctx,
        toolchain_identifier = ctx.label.name,
        host_system_name = "local",
        target_system_name = attr.cpu,
        target_cpu = attr.cpu,
        target_libc = attr.libc,
        compiler = attr.compiler,
        abi_version = "local",
        abi_libc_version = "local",
        cxx_builtin_include_directories = attr.builtin_include_directories,
        tool_paths = [tool_path(name = name, path = path) for name, path in attr.tool_paths.items()],
        features = _features(attr) + cpp_module_features(attr.tool_paths),
        action_configs = cpp_module_action_configs(attr.tool_paths),
    )

plain_toolchain_config = rule(
    implementation = _config_impl,
    attrs = {
        "builtin_include_directories": attr.string_list(default = ["/usr"]),
        "compile_flags": attr.string_list(),
        "compiler": attr.string(default = "compiler"),
        "cpu": attr.string(mandatory = True),
        "cxx_flags": attr.string_list(),
        "dbg_compile_flags": attr.string_list(default = ["-g"]),
        "libc": attr.string(default = "local"),
        "link_flags": attr.string_list(),
        "link_libs": attr.string_list(default = ["-lstdc++", "-lm"]),
        "opt_compile_flags": attr.string_list(default = ["-O2", "-DNDEBUG"]),
        "tool_paths": attr.string_dict(),
        "_rules_cc": attr.label(default = None if _BUILT_IN_CREATE else "//tools/bazel/rules_cc"),
    },
)
