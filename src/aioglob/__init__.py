"""Find files by glob pattern without blocking the event loop."""

from aioglob._errors import GlobError, OutsideRootError, PatternError, ScannerClosedError
from aioglob._options import FindOptions, QueryOptions
from aioglob._results import Explanation, Match, Problem, Result, Stats
from aioglob._scanner import Scan, Scanner, escape, find, find_sync, scan
from aioglob._tool.answer import ToolAnswer
from aioglob._tool.tool import GlobTool

__all__ = [
    "Explanation",
    "FindOptions",
    "GlobError",
    "GlobTool",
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
    "ToolAnswer",
    "escape",
    "find",
    "find_sync",
    "scan",
]
