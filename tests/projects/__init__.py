"""Real projects, built through ccshim."""
