"""Offline stand-in for rules_python: forwards to the rules built into Bazel."""

# buildifier: disable=native-py
def py_binary(**attributes):
    native.py_binary(**attributes)

# buildifier: disable=native-py
def py_library(**attributes):
    native.py_library(**attributes)

# buildifier: disable=native-py
def py_test(**attributes):
    native.py_test(**attributes)
