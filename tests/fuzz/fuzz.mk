# The libFuzzer targets.
include tests/faults/faults.mk
