"""Ignore rules, deny rules, and the scope that carries them down a tree. Nothing here uses the disk.

Start with `precedence.py`, which says which layer of visibility wins for a name. `scope.py` has what a folder
inherits, `naming.py` what a query gains by spelling a name out, and `deny.py` how deny rules are read. `rules.py`
reads ignore files and matches names against rules, with the help of `trie.py`, `wildmatch.py` and `braces.py`.
"""
