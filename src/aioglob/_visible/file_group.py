"""The files of a page, and which of them the ignore rules hide.

How it works: the ignore rules are applied to a row's files when a query first finds a match in that row. Git's index
is asked only once a rule hides a match. Both answers hold for any pattern, and the cache keeps them with the page. So
later queries only select from the names that are known to be visible or hidden.

What it guarantees: an answer of the index is used only for the same version of the index. Queries share a group
without a lock, since a race only repeats work.
"""

from collections.abc import Iterable, Iterator
from itertools import filterfalse
from typing import Generic, NamedTuple, TypeVar

from aioglob._git.tracking import Answer, Tracking
from aioglob._ignore import naming, precedence
from aioglob._ignore import rules as ignore
from aioglob._ignore.rules import RuledRows
from aioglob._ignore.scope import Scope, rows_by_scope
from aioglob._match.automaton import State
from aioglob._match.names import Rows, has_name, names_in, only, rows_of, section_of, without_names

T = TypeVar("T")

GROUP_CHARACTERS = 128 * 1024
"""The most characters of names that are matched at once under an ordinary pattern."""


class Split(NamedTuple, Generic[T]):
    """Names that have been parted into the visible and the hidden. Each part is one section, or the rows of a group."""

    visible: T
    hidden: T


class FileGroup:
    """Some files, or some links, of a page. Most pages have one group of each, but a huge folder is spread over many.

    `folders` and `scopes` cover the whole page, and `rows` has the names in this group.
    """

    def __init__(self, folders: list[str], scopes: list[Scope], rows: Rows, are_links: bool) -> None:
        self.folders = folders
        self.scopes = scopes
        self.rows = rows
        self.are_links = are_links
        self._is_judged = bytearray(len(folders))
        """For each row, whether the rules have been applied to its names."""
        self._ruled_out: Rows = {}
        """The names in the judged rows that are hidden unless they are tracked or named."""
        self._splits: dict[int, Answer[Split[str]]] = {}
        """What wildcards see in each row for which git's index has been asked."""

    def with_rows(self, rows: Rows) -> "FileGroup":
        """A group for some of the names. It starts out knowing nothing about them."""
        return FileGroup(self.folders, self.scopes, rows, self.are_links)

    def parts(self, most_characters: int) -> Iterator["FileGroup"]:
        """Cut the names into groups of about `most_characters` at most. A group without names has no parts."""
        characters = sum(map(len, self.rows.values()))  # `map` keeps the loop over the page's rows in C.
        if self.rows and characters <= most_characters:
            yield self
            return
        part: Rows = {}
        room = most_characters
        for row, section in self.rows.items():
            # A piece runs from the slash at `start` to the slash at `end`, so that no name is cut.
            start = 0
            last_slash = len(section) - 1
            while start < last_slash:
                end = section.index("/", min(start + room, last_slash))
                part[row] = section[start : end + 1]
                room -= end - start
                start = end
                if room <= 0:
                    yield self.with_rows(part)
                    part = {}
                    room = most_characters
        if part:
            yield self.with_rows(part)

    def split(self, matches: Rows, state: State, tracking: Tracking) -> Split[Rows]:
        """Part a state's matches in this group into the visible and the hidden, by layers 2 to 5 of `precedence.py`.

        As an example, take the patterns `*.c`, `*.o` and `.env` in a folder where rules hide `*.o` and `.env`, and
        where git tracks `boot.o`. The matches are `a.c`, `a.o`, `boot.o` and `.env`.
        """
        # What is known of each row holds for any pattern, so the state selects from it afresh at each stage.
        select = state.files.select
        self._judge(matches)

        # Rules mention `a.o`, `boot.o` and `.env`. In most pages they mention no match at all.
        # This runs for every page with a match, and `filter` keeps the loop over its rows in C.
        rows_with_ruled_out_names = filter(self._ruled_out.__contains__, matches)
        ruled_out = select(only(self._ruled_out, rows_with_ruled_out_names))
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
            visible[row] = section_of(list(shown))
            hidden[row] = without_names(hidden[row], shown)
        return Split(visible, rows_of(hidden.items()))

    def _judge(self, wanted_rows: Iterable[int]) -> None:
        """Apply the ignore rules and the skips to some rows, unless that has been done.

        This runs for every page with a match, and `filterfalse` and `map` keep the loops over its rows in C.
        """
        rows = list(filterfalse(self._is_judged.__getitem__, wanted_rows))
        if not rows:
            return
        groups = rows_by_scope(rows, self.scopes)
        ruled = [RuledRows(group.scope.rules, group.rows) for group in groups if not group.scope.ignored_by]
        hidden = ignore.hidden_files(ruled, self.rows)

        # In a submodule or a linked worktree, `.git` is a file.
        all_names = "".join(map(self.rows.__getitem__, rows))
        if has_name(all_names, ".git"):
            for row in rows:
                if has_name(self.rows[row], ".git") and precedence.hides_dot_git(self.scopes[row]):
                    hidden.setdefault(row, set()).add(".git")

        ruled_out = {row: section_of(list(names)) for row, names in hidden.items() if names}
        for group in groups:
            if group.scope.ignored_by:  # In a hidden folder, every name is ruled out.
                for row in group.rows:
                    ruled_out[row] = self.rows[row]

        # Another thread trusts a row as soon as it is marked as judged, so the marks come last.
        self._ruled_out.update(ruled_out)
        for row in rows:
            self._is_judged[row] = True

    def _split_row(self, row: int, tracking: Tracking) -> Split[str]:
        """Part a judged row's names into those that wildcards see and the others. This reads git's index."""
        scope = self.scopes[row]

        def ask_the_index() -> Split[str]:
            hidden = set(names_in(self._ruled_out[row]))
            tracked = tracking.tracked_names(scope.repository, self.folders[row], hidden)
            hidden -= {name for name in tracked if precedence.shows_tracked_file(scope, name)}
            visible = without_names(self.rows[row], hidden) if hidden else self.rows[row]
            return Split(visible, section_of(list(hidden)))

        return tracking.remembered(self._splits, row, scope.repository, ask_the_index)
