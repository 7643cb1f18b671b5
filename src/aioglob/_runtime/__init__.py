"""Runs walks on the process's shared threads, and hands their matches to the caller.

To follow one `Scanner.find`, read these files in order:

1. `waiting.py`: `run` submits the query's job to the pool, and the caller sleeps until the job has ended.
2. `pool.py`: a worker thread runs one slice of the job at a time, in `Pool._run_next_slice`. `job.py` says what a job
   must be able to do, `turns.py` which job goes next, and `throttle.py` how many workers may run at once.
3. `walk_job.py`: `WalkJob` takes a slice's folders from its queue (`frontier.py`), has the walk search them, and gives
   the matches to its sink (`sink.py`).
4. `collect.py`: `Collector` is the sink of `find`. It ranks the matches as they come, and makes the `Result`.

`nearest` has another sink (`nearest.py`). So has `scan` (`buffer.py`), which the caller empties through `stream.py` and
`scan.py`. How a folder is searched does not belong here, but in `_walk/`.
"""
