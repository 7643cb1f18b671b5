"""Decides which of a page's files are visible, and remembers it.

How it works: a row is put to the ignore rules when a query first finds a match in it, and all of its names are
judged at once. Git's index is asked about a row only once a rule hides a match there. Both verdicts stay with
the view, so later queries only select from the names that are known to be visible or hidden.

What it guarantees: the rules' verdict lasts as long as the view, whose scopes hold those rules. The index's is
used only for the same version of the index. Queries share a group without a lock, since a race only repeats work.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, filterfalse
from typing import NamedTuple

from aioglob._git.tracking import Tracking
from aioglob._ignore import rules as ignore
from aioglob._ignore.rules import RuledRows
from aioglob._ignore.scope import Scope, runs_of
from aioglob._match.automaton import State
from aioglob._match.names import EMPTY, has_name, names_in, section_of, without_names


class _Split(NamedTuple):
    """One row's names, as two sections."""

    visible: str
    hidden: str
    index_version: object


class Selection(NamedTuple):
    """The matches among some rows. Each dict has a section for a row's place in the group."""

    visible: dict[int, str]
    hidden: dict[int, str]


class FileGroup:
    """Files, or links, of some rows of a page. The lists run in step, and a huge row is spread over many groups."""

    def __init__(
        self, rows: Sequence[int], folders: list[str], scopes: list[Scope], sections: list[str], are_links: bool
    ) -> None:
        self.rows = rows
        self.folders = folders
        self.scopes = scopes
        self.sections = sections
        self.are_links = are_links
        self._is_judged = bytearray(len(sections))
        self._ruled_out: dict[int, str] = {}
        """The names that are hidden unless they are tracked, for the judged places that have any."""
        self._splits: dict[int, _Split] = {}

    def parts(self, most_characters: int) -> Iterator["FileGroup"]:
        """Cut the names into groups of bounded size."""
        if sum(map(len, self.sections)) <= most_characters:
            yield self
            return
        places, pieces, room = [], [], most_characters
        for place, section in enumerate(self.sections):
            start, last = 0, len(section) - 1
            while start < last:
                end = section.index("/", min(start + room, last))
                places.append(place)
                pieces.append(section[start : end + 1])
                room, start = room - (end - start), end
                if room <= 0:
                    yield self.with_sections(places, pieces)
                    places, pieces, room = [], [], most_characters
        if places:
            yield self.with_sections(places, pieces)

    def with_sections(self, places: Sequence[int], sections: list[str]) -> "FileGroup":
        """A group for some of the names at some places."""
        rows = list(map(self.rows.__getitem__, places))
        folders, scopes = list(map(self.folders.__getitem__, places)), list(map(self.scopes.__getitem__, places))
        return FileGroup(rows, folders, scopes, sections, self.are_links)

    def select(self, places: Sequence[int], state: State, tracking: Tracking) -> Selection:
        """Match the names at some places, and set apart the matches that are hidden."""
        is_whole = len(places) == len(self.sections)
        visible = _selected(state, places, self.sections if is_whole else list(map(self.sections.__getitem__, places)))
        if not visible:
            return Selection({}, {})
        self._judge(visible)
        ruled = list(filter(self._ruled_out.__contains__, visible))
        doubtful = _selected(state, ruled, list(map(self._ruled_out.__getitem__, ruled)))
        named = self._named_among(doubtful, state)
        splits = {place: self._split(place, tracking) for place in doubtful if named.get(place) != doubtful[place]}
        asked = [place for place, split in splits.items() if split.hidden != EMPTY]
        hidden = _selected(state, asked, [splits[place].hidden for place in asked])
        visible.update(zip(hidden, state.files.select([splits[place].visible for place in hidden]), strict=True))
        for place in hidden.keys() & named.keys():
            both = names_in(visible[place]) + names_in(named[place])
            visible[place] = section_of(list(dict.fromkeys(both)))
            hidden[place] = without_names(hidden[place], set(both))
        return Selection(visible, hidden)

    def _named_among(self, matches: dict[int, str], state: State) -> dict[int, str]:
        """The matches that a pattern names, and that no rule can therefore hide."""
        if not state.named_files:
            return {}
        places = [place for place in matches if self.scopes[place].allows_naming()]
        return dict(zip(places, state.named_files.select(list(map(matches.__getitem__, places))), strict=True))

    def _judge(self, wanted: Iterable[int]) -> None:
        """Put those of some places to the rules that have not been yet."""
        places = list(filterfalse(self._is_judged.__getitem__, wanted))
        if not places:
            return
        runs = list(runs_of(places, self.scopes))
        ruled = [RuledRows(scope.rules, members) for scope, members in runs if not scope.ignored_by]
        hidden = ignore.hidden_files(ruled, self.sections)
        if has_name("".join(map(self.sections.__getitem__, places)), ".git"):
            for place in places:
                if has_name(self.sections[place], ".git") and self.scopes[place].hides_dot_git():
                    hidden.setdefault(place, set()).add(".git")
        for place, names in hidden.items():
            if names:
                self._ruled_out[place] = section_of(list(names))
        for scope, members in runs:
            for place in members:
                if scope.ignored_by:
                    self._ruled_out[place] = self.sections[place]
                self._is_judged[place] = True

    def _split(self, place: int, tracking: Tracking) -> _Split:
        """Part a judged place's names into the visible and the hidden, which takes git's index."""
        scope = self.scopes[place]
        version = tracking.version(scope.repository)
        split = self._splits.get(place)
        if split is None or split.index_version != version:
            hidden = set(names_in(self._ruled_out[place]))
            tracked = tracking.tracked_names(scope.repository, self.folders[place], hidden)
            hidden -= {name for name in tracked if scope.shows_tracked_file(name)}
            section = self.sections[place]
            split = _Split(without_names(section, hidden) if hidden else section, section_of(list(hidden)), version)
            if tracking.version(scope.repository) == version:  # Otherwise the index turned out to be corrupt.
                self._splits[place] = split
        return split


def _selected(state: State, places: Sequence[int], sections: list[str]) -> dict[int, str]:
    """The matches of each place that has any."""
    selected = state.files.select(sections) if sections else []
    return dict(compress(zip(places, selected, strict=True), map(EMPTY.__ne__, selected)))
