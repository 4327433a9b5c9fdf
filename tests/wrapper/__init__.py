"""Calling ccshim as a compiler."""
