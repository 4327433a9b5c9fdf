"""Settings and the commands that report on the cache."""
