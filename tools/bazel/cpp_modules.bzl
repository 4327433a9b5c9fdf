"""C++20 modules with clang, for the plain configuration. Bazel has no default flags for these."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "action_config", "env_entry", "env_set", "feature", "flag_group", "flag_set", "tool")

HAS_CPP_MODULES = hasattr(ACTION_NAMES, "cpp20_module_compile")
SCANNER_TOOL = "cpp-module-deps-scanner"

_SCAN = "c++-module-deps-scanning"
_INTERFACE = "c++20-module-compile"
CPP_MODULE_ACTIONS = [_SCAN, _INTERFACE]

def _if_set(variable, *flags):
    return flag_group(expand_if_available = variable, flags = list(flags))

def _for_each(variable, *flags):
    return flag_group(expand_if_available = variable, iterate_over = variable, flags = list(flags))

def _flags(actions, *groups):
    return flag_set(actions = actions, flag_groups = list(groups))

def cpp_module_features(tool_paths):
    """The features for a toolchain with these tools, which are none unless it has a scanner."""
    return [feature(
        name = "cpp_modules",
        flag_sets = [
            _flags(
                CPP_MODULE_ACTIONS,
                _if_set("dependency_file", "-MD", "-MF", "%{dependency_file}"),
                _for_each("preprocessor_defines", "-D%{preprocessor_defines}"),
                _for_each("includes", "-include", "%{includes}"),
                _for_each("quote_include_paths", "-iquote", "%{quote_include_paths}"),
                _for_each("include_paths", "-I%{include_paths}"),
                _for_each("system_include_paths", "-isystem", "%{system_include_paths}"),
                _for_each("framework_include_paths", "-F%{framework_include_paths}"),
            ),
            _flags(
                [ACTION_NAMES.cpp_compile, _INTERFACE],
                _if_set("cpp_module_modmap_file", "@%{cpp_module_modmap_file}"),
            ),
            _flags(
                [_INTERFACE],
                flag_group(flags = ["-x", "c++-module"]),
                _if_set("cpp_module_output_file", "-fmodule-output=%{cpp_module_output_file}"),
            ),
            _flags(
                CPP_MODULE_ACTIONS,
                _if_set("pic", "-fPIC"),
                _if_set("per_object_debug_info_file", "-gsplit-dwarf", "-g"),
                _for_each("user_compile_flags", "%{user_compile_flags}"),
                flag_group(flags = ["-c", "%{source_file}", "-o", "%{output_file}"]),
            ),
        ],
        env_sets = [env_set(
            actions = [_SCAN],
            env_entries = [env_entry(key = "DEPS_SCANNER_OUTPUT_FILE", value = "%{output_file}")],
        )],
    )] if SCANNER_TOOL in tool_paths else []

def cpp_module_action_configs(tool_paths):
    """The program of each action, likewise."""
    return [
        action_config(action_name = action, tools = [tool(path = tool_paths[name])])
        for action, name in [(_SCAN, SCANNER_TOOL), (_INTERFACE, "gcc")]
        if SCANNER_TOOL in tool_paths
    ]
