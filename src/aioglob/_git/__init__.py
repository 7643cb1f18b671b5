"""Reads git's own files, to learn where a repository starts, what it ignores and what it tracks.

Git itself is never run, because `git ls-files` would execute a repository's `core.fsmonitor` command.

A query asks `repositories.py` and `tracking.py`, which rest on the other files:

- `discovery.py` finds git folders, and `ignore_files.py` reads and parses ignore files.
- `settings.py` reads the configuration. Its syntax is in `config.py`, and `includes.py` follows its includes.
- `tenants.py` stops the files below a tenant's root from leading outside that root.
- `index.py` searches the index, whose bytes `index_format.py` reads.

What differs by platform is in `_fs/git_places.py`.
"""
