"""Retries and fallbacks after a crash, a kill or a lack of memory."""
