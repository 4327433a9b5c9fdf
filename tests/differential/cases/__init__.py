"""The cases, by topic. Every module here is loaded."""
