"""Find files by glob pattern without blocking the event loop."""

from aioglob._errors import GlobError, OutsideRootError, PatternError, ScannerClosedError
from aioglob._flow.stream import Scan
from aioglob._options import FindOptions, QueryOptions
from aioglob._results import Explanation, Match, Problem, Result, Stats
from aioglob._rules.patterns import escape
from aioglob._scanner import Scanner, find, find_sync, scan

__all__ = [
    "Explanation",
    "FindOptions",
    "GlobError",
    "Match",
    "OutsideRootError",
    "PatternError",
    "Problem",
    "QueryOptions",
    "Result",
    "Scan",
    "Scanner",
    "ScannerClosedError",
    "Stats",
    "escape",
    "find",
    "find_sync",
    "scan",
]
