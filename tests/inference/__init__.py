"""That the compiler observer infers all that the seccomp observer sees."""
