"""Rules: mending flags, and notes where no flag can help."""
