"""Offline stand-in for rules_java: forwards to the rules built into Bazel."""

# buildifier: disable=native-java-binary
def java_binary(**attributes):
    native.java_binary(**attributes)

# buildifier: disable=native-java-import
def java_import(**attributes):
    native.java_import(**attributes)

# buildifier: disable=native-java-library
def java_library(**attributes):
    native.java_library(**attributes)

# buildifier: disable=native-java-runtime
def java_runtime(**attributes):
    native.java_runtime(**attributes)

# buildifier: disable=native-java-toolchain
def java_toolchain(**attributes):
    native.java_toolchain(**attributes)
