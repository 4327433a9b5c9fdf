"""The remote cache and remote execution, against real servers."""
