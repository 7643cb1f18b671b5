"""All that happens before a walk reads its first page.

`opening.py` looks at the roots, `plan.py` works out in which folders the walk starts, and `starts.py` follows the way
to each of those folders.
"""
