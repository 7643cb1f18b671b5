"""How a watch reads the disk, and what it makes of the places that it cannot read.

`look.py` runs the ordinary walk on the places that may have changed, and `findings.py` records what the walk saw.
`walk.py` is a look's only way to the insides of a walk. `evidence.py` gathers what is known of a file's writer, and
`census.py` what is below a matching folder.
"""
