"""Stops a tenant from making aioglob read a file outside the tenant's root.

A *tenant* is the user of a scanner from `within(folder)`, and may have written any file below that root. Git's files
can lead elsewhere: by being links, by an include, or by `core.excludesFile`.
"""

from collections.abc import Sequence

from aioglob._fs.files import Files


class TenantBounds:
    """The bounds of one query. `roots` are the tenants' real folders, outermost first. Most queries have none."""

    def __init__(self, files: Files, roots: Sequence[str]) -> None:
        self._files = files
        self.roots = roots

    def root_holding(self, path: str) -> str | None:
        """The innermost tenant's root that holds a path, either as the path is spelled or with its links resolved."""
        for root in reversed(self.roots):
            if path.startswith(root) or self._files.resolved(path).startswith(root):
                return root
        return None

    def holds(self, *real_paths: str) -> bool:
        """Whether some real paths all lie in the innermost tenant's root. Without a tenant, any path does."""
        return not self.roots or all(path.startswith(self.roots[-1]) for path in real_paths)

    def may_lead(self, path: str, to: str) -> bool:
        """Whether the file at `path` may make aioglob read the file `to`. A refusal is reported as a problem.

        With `to=path`, this checks that the file is no link out of its tenant's root.
        """
        root = self.root_holding(path)
        if root is None:
            return True
        real_target = self._files.real_path(to)
        if real_target and real_target.startswith(root):
            return True
        self._files.report(path, "It leads to a file outside the roots; the search went on without that file")
        return False
