"""A query's patterns as a state machine over folder names.

One `State` per folder says both which of its entries match and which subfolders are worth entering,
so the matcher and the pruner cannot disagree. States are built on first use.
"""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from itertools import compress
from operator import gt
from typing import NamedTuple

from aioglob._options import QueryOptions
from aioglob._rules.names import NameIndex, Wildcard, compose, fold, names_in, section_of, sieve
from aioglob._rules.patterns import GLOBSTAR, Glob, Segment, compile_segment

_REMEMBERED_POSITIONS = 200_000  # bounds the memory of a query whose every folder has a state of its own


class Role(IntEnum):
    NAMED = 0  # every segment so far was spelled out
    WILD = 1
    EXCLUDE = 2
    ELSEWHERE = 3  # another visit to the same folder reports this pattern's matches


Position = tuple[int, int, Role]
"""A pattern's number, the segment that comes next, and its role."""


class Move(NamedTuple):
    """What a subfolder's name leads to."""

    matches: bool
    state: "State | None"
    # The rest says what is left of this when the subfolder is hidden, or is a link.
    is_named_match: bool
    is_named_folder: bool
    named_state: "State | None"
    unnamed_state: "State | None"


_NO_MOVE = Move(False, None, False, False, None, None)


class Matcher:
    def __init__(self, globs: Sequence[Glob], options: QueryOptions) -> None:
        self.case_sensitive = options["case_sensitive"]
        self.hidden = options["hidden"]
        self.key = compose if self.case_sensitive else fold
        self._max_depth = options["max_depth"]
        globs = [glob for glob in globs if glob.segments]
        self.segments = [g.segments + ("*",) * (g.segments[-1] == GLOBSTAR) for g in globs]
        self.takes_files = [not g.folders_only and (g.excludes or options["kind"] != "dir") for g in globs]
        self.takes_folders = [g.folders_only or g.excludes or options["kind"] != "file" for g in globs]
        self._roles = [Role.EXCLUDE if glob.excludes else Role.NAMED for glob in globs]
        self._compiled: dict[tuple[str, bool], Segment] = {}
        self._states: dict[tuple[frozenset[Position], int | None], State] = {}
        self._remembered = 0

    def start(self, folders: Sequence[str]) -> "State | None":
        """The state in the searched folder, which the patterns reach through `folders`."""
        depth = self._max_depth and self._max_depth + len(folders)
        state = self.state([(glob, 0, role) for glob, role in enumerate(self._roles)], depth)
        for name in folders:
            state = state and state.move(name).state
        return state

    def segment(self, position: Position) -> Segment:
        glob, at, role = position
        text, hidden = self.segments[glob][at], self.hidden or role is Role.EXCLUDE
        if (text, hidden) not in self._compiled:
            self._compiled[text, hidden] = compile_segment(text, self.case_sensitive, hidden)
        return self._compiled[text, hidden]

    def state(self, positions: Iterable[Position], depth_left: int | None) -> "State | None":
        """The state for these positions, or None if nothing could match in it."""
        reached = set()
        for glob, at, role in positions:
            segments = self.segments[glob]
            if segments[at] != GLOBSTAR:
                reached.add((glob, at, role))
            elif role is Role.EXCLUDE and segments[at + 1 :] == ("*",) and self.takes_files[glob]:
                return None
            else:
                role = max(role, Role.WILD)
                reached |= {(glob, at, role), (glob, at + 1, role)}
        if depth_left == 0 or all(role > Role.WILD for _, _, role in reached):
            return None
        identity = (self._without_overtaken(reached), depth_left)
        state = self._states.get(identity)
        if state is None:
            state = State(self, *identity)
            if self.remembers(len(reached)):
                self._states[identity] = state
        return state

    def _without_overtaken(self, positions: set[Position]) -> frozenset[Position]:
        """A later `**` matches whatever an earlier position of its pattern could still lead to."""
        furthest: dict[tuple[int, Role], int] = {}
        if self.hidden:  # otherwise the earlier position may cross a dot folder that `**` cannot
            for glob, at, role in positions:
                if self.segments[glob][at] == GLOBSTAR:
                    furthest[glob, role] = max(at, furthest.get((glob, role), 0))
        return frozenset(p for p in positions if p[1] >= furthest.get((p[0], p[2]), 0))

    def remembers(self, positions: int) -> bool:
        self._remembered += positions
        return self._remembered < _REMEMBERED_POSITIONS


class State:
    """The patterns as they stand in one folder."""

    def __init__(self, matcher: Matcher, positions: frozenset[Position], depth_left: int | None) -> None:
        self._matcher = matcher
        self._depth_below = depth_left and depth_left - 1
        self._globstars: list[Position] = []
        self._moves: dict[tuple[frozenset[Position], bool], Move] = {}
        self._named_files: set[str] = set()
        wanted: set[str | Wildcard] = set()
        unwanted: set[str | Wildcard] = set()
        steps: list[tuple[str | Wildcard, Position]] = []
        for position in positions:
            glob, at, role = position
            if matcher.segments[glob][at] == GLOBSTAR:
                self._globstars.append(position)
                continue
            spelled, wildcard = matcher.segment(position)
            forms: list[tuple[str | Wildcard, Position]] = [(key, position) for key in spelled]
            if wildcard:
                forms.append((wildcard, (glob, at, max(role, Role.WILD))))
            is_last = at + 1 == len(matcher.segments[glob])
            if not is_last or matcher.takes_folders[glob]:
                steps += forms
            if is_last and matcher.takes_files[glob]:
                (wanted if role <= Role.WILD else unwanted).update(form for form, _ in forms)
                if role is Role.NAMED:
                    self._named_files |= spelled
        self._wanted = NameIndex((form, True) for form in wanted)
        self._unwanted = NameIndex((form, True) for form in unwanted)
        self.wants_files = bool(wanted)
        suffixes = {None} if unwanted else {None if isinstance(form, str) else form.suffix for form in wanted}
        self.wants_every_file = "" in suffixes
        self._only_ending = f"{suffixes.pop()}/" if len(suffixes) == 1 and None not in suffixes else None
        self._steps = NameIndex(steps)

        needles = {*self._wanted.needles(), *self._steps.needles()}
        if not matcher.hidden:
            needles.add("/.")
        self.may_care = sieve({fold(needle) for needle in needles})
        """False of a folder's folded names if none matches and all subfolders make the `plain_move`."""
        self.treats_folders_alike = matcher.hidden and not self._steps
        self._plain_move: Move | None = None

    def select_files(self, section: str) -> str:
        """The section of the file names that match."""
        keyed = self._matcher.key(section)
        if self._only_ending and section.isascii():
            # Splitting at the ending touches only the matches. It is right unless one is in another case.
            *starts, _ = section.split(self._only_ending)
            if keyed.count(self._only_ending) == len(starts):
                return "/" + self._only_ending.join([*[start.rpartition("/")[2] for start in starts], ""])
        keys = names_in(keyed)
        mask = self._wanted.mask(keys)
        if self._unwanted:
            mask = map(gt, mask, self._unwanted.mask(keys))
        return section_of(list(compress(keys if keyed == section else names_in(section), mask)))

    def names_file(self, name: str) -> bool:
        return self._matcher.key(name) in self._named_files

    def plain_move(self) -> Move:
        """The move for a name that no segment picks out."""
        if self._plain_move is None:
            self._plain_move = self._build_move(frozenset(), False)
        return self._plain_move

    def move(self, name: str) -> Move:
        hits = self._steps.lookup(self._matcher.key(name))
        stops_globstars = not self._matcher.hidden and name[0] == "."
        if not hits and not stops_globstars:
            return self.plain_move()
        identity = (frozenset(hits), stops_globstars)
        move = self._moves.get(identity)
        if move is None:
            move = self._build_move(*identity)
            if self._matcher.remembers(len(hits)):
                self._moves[identity] = move
        return move

    def _build_move(self, hits: frozenset[Position], stops_globstars: bool) -> Move:
        matcher = self._matcher
        onward = [p for p in self._globstars if not stops_globstars or p[2] is Role.EXCLUDE]
        ended = set()
        is_named_folder = False
        for glob, at, role in hits:
            if at + 1 < len(matcher.segments[glob]):
                onward.append((glob, at + 1, role))
            else:
                ended.add(role)
                is_named_folder |= role is Role.NAMED and not matcher.takes_files[glob]
        if Role.EXCLUDE in ended:
            return _NO_MOVE
        state = unnamed_state = matcher.state(onward, self._depth_below)
        named_state = None
        if any(role is Role.NAMED for _, _, role in onward):
            named_state = matcher.state([p for p in onward if p[2] is not Role.WILD], self._depth_below)
            rest = [(glob, at, Role.ELSEWHERE if role is Role.NAMED else role) for glob, at, role in onward]
            unnamed_state = matcher.state(rest, self._depth_below)
        matches = bool(ended) and Role.ELSEWHERE not in ended
        return Move(matches, state, Role.NAMED in ended, is_named_folder, named_state, unnamed_state)
