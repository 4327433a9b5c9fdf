"""The observers: their traps, and the inputs that no file access shows."""
