"""Archives of entries, and seeding a remote."""
