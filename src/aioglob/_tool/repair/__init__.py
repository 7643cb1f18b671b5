"""Runs a call, and mends what the model got wrong in it.

`spelling.py` and `regexes.py` only rewrite text. `queries.py` runs a call on the scanner, and copes with misspelled
excludes and with a `path` that is missing or is a file. For a call that finds nothing, `readings.py`,
`packages.py` and then `guesses.py` propose the calls that may have been meant. `checkout.py` tells the queries which
files are not recent, although their times are.
"""
