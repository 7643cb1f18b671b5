"""Readers, confinement, git's files, the cache and the walk over them. Blocking calls, no async."""
