"""Reads a git repository's own files: where it starts, its configuration and its index."""
