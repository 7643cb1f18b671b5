"""Where a query gets its folder listings and parsed files: from the disk, or from what earlier queries have read.

`source.py` is the interface, and always reads the disk. `store.py` is the cache, which decides what is still current
and what to keep. `pages.py` is the cache's record of which page holds which folder. Talking to inotify does not belong
here, but in `_feed/`.
"""
