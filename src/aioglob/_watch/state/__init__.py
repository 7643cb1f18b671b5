"""What a watch remembers: its files, what it knows of their writers, and the checkpoint that stores them.

Nothing here reads the disk or takes a lock.
"""
