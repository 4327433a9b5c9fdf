"""Links under `observer = compiler`."""
