"""One query's walk, from the patterns to the matches, in slices that any thread may run.

Begin with `walk.py`, which ties three packages together. `work/` has the records that go into a slice and come out of
it, `start/` leads to the first folders, and `step/` applies the patterns to folders. `duplicates.py` and `moves.py`
each keep a record across the slices. The walk blocks, and starts no thread.
"""
