"""Cases played with the bare compiler and then through ccshim."""
