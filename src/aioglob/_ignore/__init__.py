"""Ignore rules, deny rules, and the scope that carries them down a tree. Nothing here uses the disk.

Start with `precedence.py`, which says which layer of visibility wins for a name. `scope.py` has what a folder
inherits, `naming.py` what a query gains by spelling a name out, and `deny.py` how deny rules are read.
`file_rules.py` reads ignore files, and `rules.py` matches names against rules. Both rest on `trie.py`, `wildmatch.py`
and `braces.py`.
"""
