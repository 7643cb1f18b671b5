"""Mends a call."""
