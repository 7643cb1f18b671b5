"""The library's one logger. At debug level it says what was skipped, read again or watched."""

import logging

logger = logging.getLogger("aioglob")
