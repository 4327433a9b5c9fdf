"""Seeded histories of checkouts, edits and commands, each call compared with the bare compiler."""
