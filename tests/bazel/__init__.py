"""ccshim under real Bazel."""
