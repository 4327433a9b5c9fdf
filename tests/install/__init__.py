"""Installing, packaging, the man pages, completion and the recipes of the manual."""
