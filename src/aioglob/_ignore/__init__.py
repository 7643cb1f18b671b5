"""Ignore rules, deny rules, and the scope that carries them down a tree. Nothing here uses the disk."""
