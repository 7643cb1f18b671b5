"""Puts matches in order while a walk is still finding them.

Nothing here reads the disk or decides what matches.
"""
