"""Patterns, ignore rules, ranking and the step for one folder. No disk, threads or async."""
