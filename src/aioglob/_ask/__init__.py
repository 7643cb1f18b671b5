"""The questions other than `find` that are answered with the walk's parts: `filter`, `explain` and `glob`.

Each is a walker of its own, which a job runs like any walk.
"""
