"""Watches a pattern. Events only say where to look, and a batch is the difference between two true states."""
