"""The memory governor: what is recorded, and which steps may run together."""
