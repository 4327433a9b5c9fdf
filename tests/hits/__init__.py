"""Hitting whenever the result would be the same, and only then."""
