"""Puts matches in order while a walk is still finding them.

`ranking.py` knows the orders, `sorted_matches.py` keeps matches sorted, and `burst.py` tells a checkout from a change.
Nothing here reads the disk or decides what matches.
"""
