"""The questions other than `find` that are answered with parts of the walk.

`filter.py` is behind `Scanner.filter`, `explain.py` behind `Scanner.explain`, and `standard.py` behind `aioglob.glob`.
Each has a walker of its own, which a job runs like any walk. `judge.py` serves both `filter` and the watch.
"""
