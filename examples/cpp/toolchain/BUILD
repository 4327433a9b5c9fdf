# Makes this folder a package, so that MODULE.bazel can name its files.
