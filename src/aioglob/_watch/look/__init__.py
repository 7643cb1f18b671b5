"""How a watch reads the disk, and what it makes of the places that it cannot read.

`look.py` runs the ordinary walk on the places that may have changed, and `findings.py` records what the walk saw.
`walk.py` is the watch's only way to the insides of a walk.
"""
