"""What can be seen in a tree, whatever the pattern: the roots, the rules in each folder, and the views of pages.

Code belongs here if it puts the rules of `_ignore/` to what is on disk. Scheduling work and finding matches are left
to `_walk/`.
"""
