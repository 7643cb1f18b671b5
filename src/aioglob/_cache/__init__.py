"""Keeps pages between queries, and learns from the kernel when they have changed."""
