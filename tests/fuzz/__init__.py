"""The libFuzzer targets."""
