"""The exceptions that aioglob defines."""


class GlobError(Exception):
    """Base of aioglob's own errors."""


class PatternError(GlobError, ValueError):
    """A pattern is empty, malformed or over a limit."""


class OutsideRootError(GlobError, PermissionError):
    """A path or pattern names something outside the roots, whether or not that exists."""


class ScannerClosedError(GlobError, RuntimeError):
    """The scanner was closed before the query finished, or the query belongs to a parent process."""
