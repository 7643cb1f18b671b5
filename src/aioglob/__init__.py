"""Find files by glob pattern without blocking the event loop."""

from aioglob._match.patterns import escape
from aioglob._model.errors import GlobError, OutsideRootError, PatternError, ScannerClosedError
from aioglob._model.match import Match
from aioglob._model.options import FindOptions, QueryOptions
from aioglob._model.results import Explanation, Problem, Result, Stats
from aioglob._one_shot import find, find_sync, scan
from aioglob._runtime.stream import Scan
from aioglob._scanner import Scanner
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
