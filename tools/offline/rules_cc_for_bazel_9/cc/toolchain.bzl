"""Offline stand-in: a toolchain that knows its tools, their inputs and its unconditional flags."""

TOOLCHAIN_TYPE = "@bazel_tools//tools/cpp:toolchain_type"

_ConfigInfo = provider("A toolchain's configuration.", fields = ["features", "tool_paths"])

def _create_config(features, tool_paths, **_others):
    return _ConfigInfo(features = features, tool_paths = tool_paths)

cc_common = struct(create_cc_toolchain_config_info = _create_config)

def _toolchain_impl(ctx):
    config = ctx.attr.toolchain_config[_ConfigInfo]
    package = "".join([part + "/" for part in [ctx.label.workspace_root, ctx.label.package] if part])
    return [platform_common.ToolchainInfo(
        features = config.features,
        files = ctx.files,
        tools = {
            tool.name: tool.path if tool.path.startswith("/") else package + tool.path
            for tool in config.tool_paths
        },
    )]

cc_toolchain = rule(
    implementation = _toolchain_impl,
    attrs = {
        kind + "_files": attr.label(allow_files = True)
        for kind in ["all", "ar", "as", "compiler", "dwp", "linker", "objcopy", "strip"]
    } | {
        "supports_param_files": attr.bool(),
        "toolchain_config": attr.label(providers = [_ConfigInfo]),
    },
)

def flags_of(toolchain, action):
    return [
        flag
        for feature in toolchain.features
        if getattr(feature, "enabled", False)
        for flag_set in getattr(feature, "flag_sets", [])
        if action in flag_set.actions and not hasattr(flag_set, "with_features")
        for group in flag_set.flag_groups
        for flag in group.flags
    ]
