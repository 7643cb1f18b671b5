"""The file system, and all that differs by platform. No code above this package asks which system it runs on.

- Paths: `paths.py` spells them, `roots.py` confines them, and `mounts.py` says which of them may hang.
- Reading: `reader.py` lists folders into a `page.py`, with the C in `_native.c` or its twin `scandir.py`. `files.py`
  reads single files, and `status.py` and `changes.py` tell by stat whether something has changed.
- Events: `inotify.py` on Linux, and `observer.py` elsewhere. `writers.py` finds the writers that sent no event.
- Single systems: `posix.py`, `windows.py`, `volumes.py` for macOS, and `git_places.py` for where git keeps its files.
"""
