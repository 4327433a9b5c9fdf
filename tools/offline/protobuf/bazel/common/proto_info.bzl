"""Offline stand-in: the real rules_cc loads this."""

ProtoInfo = provider("No target has it.", fields = [])
