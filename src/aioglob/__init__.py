"""Find files by glob pattern without blocking the event loop."""

from aioglob._model.errors import GlobError, OutsideRootError, PatternError, ScannerClosedError
from aioglob._model.match import Match
from aioglob._model.options import FilterOptions, FindOptions, QueryOptions, SelectionOptions
from aioglob._model.results import Explanation, Problem, Result, Stats
from aioglob._one_shot import escape, find, find_sync, scan, watch
from aioglob._runtime.scan import Scan
from aioglob._scanner import Scanner
from aioglob._stdlib import glob, iglob
from aioglob._tool.answer import ToolAnswer
from aioglob._tool.tool import GlobTool
from aioglob._watch.changes import Changes
from aioglob._watch.stream import Watch

__version__ = "0.4.0"

__all__ = [
    "Changes",
    "Explanation",
    "FilterOptions",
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
    "SelectionOptions",
    "Stats",
    "ToolAnswer",
    "Watch",
    "escape",
    "find",
    "find_sync",
    "glob",
    "iglob",
    "scan",
    "watch",
]
