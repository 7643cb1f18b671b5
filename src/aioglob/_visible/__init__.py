"""What can be seen in a tree, whatever the pattern: the roots, the rules in each folder, and the views of pages.

Code belongs here if it applies the rules of `_ignore/` to what is on disk. Scheduling work and finding matches are
left to `_walk/`. The walk sees whole pages through `viewer.py`, `view.py` and `file_group.py`, and follows single
paths through `tree.py`. `_ignore/precedence.py` has the order in which the layers of visibility apply.
"""
