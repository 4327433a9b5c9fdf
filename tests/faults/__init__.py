"""Faults and limits: whatever goes wrong, no wrong output and no hang."""
