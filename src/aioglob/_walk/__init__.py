"""One query's walk: from the patterns to the matches, in slices that any thread may run.

`walk.py` ties three rooms together. `work/` has the records that go into a slice and come out of it, `start/` leads to
the first folders, and `step/` applies the patterns to them. The walk blocks, and starts no thread.
"""
