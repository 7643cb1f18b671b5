"""Query patterns and the automaton that runs them. Nothing here uses the disk, threads or async."""
