config_setting(
    name = "linux",
    constraint_values = ["@platforms//os:linux"],
    visibility = ["//:__subpackages__"],
)
