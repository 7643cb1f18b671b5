"""The step, which applies the patterns to one page of folders.

`step.py` matches the files and picks the subfolders to enter. It asks `links.py` what to do with a link, and asks
`revealed.py` which matches are visible only because a folder was named.
"""
