"""The step, which applies the patterns to one page of folders.

`step.py` handles files and subfolders. Links, and matches that only naming made visible, each have a file.
"""
