"""The benchmarks behind tools/bench: one module for each section of its report."""
