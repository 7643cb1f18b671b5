"""Watches a pattern. Events say where to look and who is writing, and a batch holds what a look has found changed.

Begin with `Tracker._rescan` in `tracker.py`, which takes a change from the inbox to a batch. The files beside it are
the steps of that routine, and the async generator that runs it. They build on four rooms:

- `report/` decides which of the files that were seen are news, and makes the batch.
- `look/` reads the disk, by way of the ordinary walk.
- `events/` learns that something may have changed.
- `state/` is what the watch remembers, with the rules for when a file is finished.
"""
