"""Compiles patterns, and matches names against them. Nothing here uses the disk, threads or async.

Read `names.py` first: it defines the *sections* and *rows* in which all the other files pass names around. Then follow
the pattern `src/**/test_?.{c,h}`. It is compiled in these steps:

1. `patterns.py` expands the braces, and splits each *glob* into *segments*: `src`, `**` and `test_?.c`.
2. `glob_trie.py` merges the globs into a trie, in which they share `src` and `**`.
3. `segments.py` compiles each segment into a plain name or a `Wildcard` (`wildcard.py`). It asks `extglob.py` to parse
   groups such as `+(a|b)`, and `cost.py` how slow the segment can be.
4. `automaton.py` gives the walk a *state* for each folder, which holds the segments that apply there.

The names in a folder are then matched in these steps:

5. `selector.py` keeps the names that the state's patterns match and its excludes don't.
6. `union.py` joins the lists of segments that apply, and hands the names to a `Matcher` (`matcher.py`).
7. `strategy.py` chooses how that matcher works. Here a sieve (`strings.py`) first keeps the names that start `test_`.
8. `parallel.py` matches all the names that are left at once, on the bitmaps of `bitmaps.py`.

Three files stand apart, and use no patterns. They score paths for `Scanner.nearest`: `nearness.py` picks the names that
are worth scoring and weighs their folders, `likeness.py` scores one name, and `words.py` makes the forms to compare.
"""
