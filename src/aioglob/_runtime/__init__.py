"""Runs walks on the shared threads, and hands their matches to event loops."""
