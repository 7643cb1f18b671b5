"""The exceptions that aioglob defines."""


class GlobError(Exception):
    """The base class of aioglob's own errors."""


class PatternError(GlobError, ValueError):
    """A pattern is empty, malformed or over a limit."""


class OutsideRootError(GlobError, PermissionError):
    """A path or pattern points outside the roots. This is raised whether or not anything exists there."""


class ScannerClosedError(GlobError, RuntimeError):
    """The scanner was closed before the query finished, or the query was started in the parent of a fork."""
