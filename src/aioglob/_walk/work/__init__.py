"""The records that go into a slice of a walk and come out of it, and the interface by which a job runs a walk.

`units.py` has the units of work, the outcome of a slice and `Walker`. `found.py` has the matches, and `routine.py` lets
one function span several slices. Nothing here knows a pattern or an ignore rule.
"""
