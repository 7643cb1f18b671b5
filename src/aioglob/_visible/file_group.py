"""The files of a page, and which of them the ignore rules hide.

How it works: a row's files are put to the ignore rules when a query first finds a match there, and git's index is
asked only once a rule hides a match. Both answers hold for any pattern, and the cache keeps them with the page. So
later queries only select from the names that are known to be visible or hidden.

What it guarantees: what the index said is used only for the same version of it. Queries share a group without a
lock, since a race only repeats work.
"""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import Generic, NamedTuple, TypeVar

from aioglob._git.tracking import Answer, Tracking
from aioglob._ignore import naming
from aioglob._ignore import rules as ignore
from aioglob._ignore.rules import RuledRows
from aioglob._ignore.scope import Scope, rows_by_scope
from aioglob._match.automaton import State
from aioglob._match.names import Rows, has_name, names_in, only, rows_of, section_of, without_names

T = TypeVar("T")

GROUP_CHARACTERS = 128 * 1024
"""The most characters of names that are matched at once under an ordinary pattern."""


class Split(NamedTuple, Generic[T]):
    """Names that have been parted: a section of each kind for one row, or the rows of each kind for a group."""

    visible: T
    hidden: T


class FileGroup:
    """Files, or links, of a page. Most pages have one group of each, but a huge folder is spread over many.

    `folders` and `scopes` are those of the whole page.
    """

    def __init__(self, folders: list[str], scopes: list[Scope], rows: Rows, are_links: bool) -> None:
        self.folders = folders
        self.scopes = scopes
        self.rows = rows
        self.are_links = are_links
        self._is_judged = bytearray(len(folders))
        self._ruled_out: Rows = {}
        """The names of the judged rows that are hidden unless they are tracked."""
        self._splits: dict[int, Answer[Split[str]]] = {}

    def with_rows(self, rows: Rows) -> "FileGroup":
        """A group for some of the names, which starts without any verdict."""
        return FileGroup(self.folders, self.scopes, rows, self.are_links)

    def parts(self, most_characters: int) -> Iterator["FileGroup"]:
        """Cut the names into groups of bounded size. There is none if there are no names."""
        if self.rows and sum(map(len, self.rows.values())) <= most_characters:
            yield self
            return
        part, room = {}, most_characters
        for row, section in self.rows.items():
            start, last = 0, len(section) - 1
            while start < last:
                end = section.index("/", min(start + room, last))
                part[row] = section[start : end + 1]
                room, start = room - (end - start), end
                if room <= 0:
                    yield self.with_rows(part)
                    part, room = {}, most_characters
        if part:
            yield self.with_rows(part)

    def split(self, matches: Rows, state: State, tracking: Tracking) -> Split[Rows]:
        """Set apart those of a state's matches in this group that are hidden.

        As an example, take the patterns `*.c`, `*.o` and `.env` in a folder where rules hide `*.o` and `.env`, and
        where git tracks `boot.o`. The matches are `a.c`, `a.o`, `boot.o` and `.env`.
        """
        # What is known of each row holds for any pattern, so the state selects from it afresh at each stage.
        select = state.files.select
        self._judge(matches)

        # Rules mention `a.o`, `boot.o` and `.env`. In most pages they mention no match at all.
        ruled_out = select(only(self._ruled_out, filter(self._ruled_out.__contains__, matches)))
        if not ruled_out:
            return Split(matches, {})

        # A pattern names `.env`. A row with nothing else ruled out is settled, without reading git's index.
        named = naming.named_files(state, ruled_out, self.scopes)
        unsettled = [row for row in ruled_out if named.get(row) != ruled_out[row]]

        # The index shows `boot.o`, which leaves `a.o` and `.env` hidden from wildcards.
        splits = {row: self._split_row(row, tracking) for row in unsettled}
        hidden = select(rows_of((row, split.hidden) for row, split in splits.items()))
        if not hidden:
            return Split(matches, {})
        visible = {row: section for row, section in matches.items() if row not in hidden}
        visible |= select(rows_of((row, splits[row].visible) for row in hidden))

        # Naming brings `.env` back, so only `a.o` stays hidden.
        for row in hidden.keys() & named.keys():
            shown = dict.fromkeys(names_in(visible.get(row, "")) + names_in(named[row]))
            visible[row], hidden[row] = section_of(list(shown)), without_names(hidden[row], shown)
        return Split(visible, rows_of(hidden.items()))

    def _judge(self, wanted: Iterable[int]) -> None:
        """Put those of some rows to the rules that have not been yet."""
        rows = list(filterfalse(self._is_judged.__getitem__, wanted))
        if not rows:
            return
        groups = list(rows_by_scope(rows, self.scopes))
        ruled = [RuledRows(scope.rules, members) for scope, members in groups if not scope.ignored_by]
        hidden = ignore.hidden_files(ruled, self.rows)
        if has_name("".join(map(self.rows.__getitem__, rows)), ".git"):
            for row in rows:
                if has_name(self.rows[row], ".git") and self.scopes[row].hides_dot_git():
                    hidden.setdefault(row, set()).add(".git")
        ruled_out = {row: section_of(list(names)) for row, names in hidden.items() if names}
        ruled_out.update((row, self.rows[row]) for group in groups if group.scope.ignored_by for row in group.rows)
        self._ruled_out.update(ruled_out)
        for row in rows:
            self._is_judged[row] = True

    def _split_row(self, row: int, tracking: Tracking) -> Split[str]:
        """Part a judged row's names into the visible and the hidden, which takes git's index."""
        scope = self.scopes[row]

        def ask() -> Split[str]:
            hidden = set(names_in(self._ruled_out[row]))
            tracked = tracking.tracked_names(scope.repository, self.folders[row], hidden)
            hidden -= {name for name in tracked if scope.shows_tracked_file(name)}
            return Split(without_names(self.rows[row], hidden) if hidden else self.rows[row], section_of(list(hidden)))

        return tracking.remembered(self._splits, row, scope.repository, ask)
