"""Offline stand-in: each part of a toolchain's configuration is a struct of its arguments."""

action_config = struct
artifact_name_pattern = struct
env_entry = struct
env_set = struct
feature = struct
feature_set = struct
flag_group = struct
flag_set = struct
make_variable = struct
tool = struct
tool_path = struct
variable_with_value = struct
with_feature_set = struct
