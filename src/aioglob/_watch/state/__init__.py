"""What a watch remembers: its folders and files, the history of each file's writer, and the checkpoint.

Nothing here reads the disk or takes a lock.
"""
