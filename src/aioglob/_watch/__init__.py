"""Watches a pattern. Events say where to look and who is writing, and a batch is what a look has found changed."""
