"""The local cache under strain."""
