"""Options, results and errors: the plain data that every other package shares.

A query's arguments are declared in `options.py`, and checked by `checks.py`. Its answer is a `Result` (`results.py`),
which holds a sequence (`sequence.py`) of `Match` objects (`match.py`). `encodable.py` turns answers into JSON.
"""

import logging

logger = logging.getLogger("aioglob")
"""The library's one logger. At debug level it tells which folders were skipped, read again or watched."""
