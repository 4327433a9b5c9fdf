"""Lets Bazel 4, which Debian ships, build with no download and no flag."""

# buildifier: disable=unnamed-macro
def stand_ins_for_bazel_4():
    """Replaces the repositories that Bazel 4 would fetch with those in tools/offline.

    Its C rules are built in, so only `bazel coverage` loses by this. Later versions get the real
    repositories unless they are given --config=offline.
    """

    # Debian's build reports no version, so look for a function that came after Bazel 4.
    if not hasattr(native, "subpackages"):
        for name in ["remote_coverage_tools", "rules_cc", "rules_java"]:
            native.local_repository(name = name, path = "tools/offline/" + name)
