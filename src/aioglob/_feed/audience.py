"""The holders of one watch that care for only a few of the folder's entries.

A thousand tenants may all watch the folder that holds their roots. Each cares for its own root and for the rule files,
so an event must find its few subscribers without asking all the others.
"""

from typing import Generic, TypeVar

from aioglob._match.names import fold

S = TypeVar("S")


class Audience(Generic[S]):
    """Subscribers, each with the folded names that it cares for. A single character stands for any name it begins."""

    def __init__(self) -> None:
        self.names_of: dict[S, frozenset[str]] = {}
        self._by_name: dict[str, set[S]] = {}

    def add(self, subscriber: S, names: frozenset[str]) -> None:
        """Add a subscriber that is not in the audience yet."""
        self.names_of[subscriber] = names
        for name in names:
            self._by_name.setdefault(name, set()).add(subscriber)

    def remove(self, subscriber: S) -> None:
        """Remove a subscriber."""
        for name in self.names_of.pop(subscriber):
            self._by_name[name].remove(subscriber)
            if not self._by_name[name]:
                del self._by_name[name]

    def of(self, name: str) -> set[S]:
        """Those who care for an event with this name. An event without a name is about the folder, and is for all."""
        if not name:
            return set(self.names_of)
        return self._by_name.get(fold(name), set()) | self._by_name.get(name[0], set())
