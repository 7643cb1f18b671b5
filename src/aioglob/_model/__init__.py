"""Options, results and errors: the plain data that every other package shares."""

import logging

logger = logging.getLogger("aioglob")
"""The library's one logger. At debug level it says what was skipped, read again or watched."""
