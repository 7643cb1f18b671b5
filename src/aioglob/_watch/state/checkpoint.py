"""The checkpoint: the files that a watch has reported, as bytes that a later watch can resume from.

Every later version of aioglob must go on reading every format. Format 2 is ASCII text with LF line ends:

1. `aioglob checkpoint 2`, a space, and the SHA-256 in hex of all that follows this line.
2. A JSON object with `roots`, `patterns`, the `options` that differ from their defaults, and the `mounts` that
   hold matches.
3. One JSON object a line for some matches of one folder. It has `root`, `folder` (from the root, with a last
   slash), `kind` and `is_symlink`. Its lists `names`, `sizes`, `mtimes` and `identities` run in step.

An identity is a file's inode, or for a link a digest of it and its target. It is 0 where inodes cannot be trusted,
and -1 for a row of a record that has not been compared yet. A negative size means that size and time are unknown.

Format 1 has no `mounts`, and has `stamps` in place of `identities`. Its files are compared by size and mtime.
"""

import hashlib
import json
from array import array
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from aioglob._fs.paths import as_folder, escape, inner, parent_of
from aioglob._fs.reader import StatColumns
from aioglob._fs.roots import to_native
from aioglob._match.names import names_in, section_of
from aioglob._model.match import Match
from aioglob._model.options import SelectionOptions, checked_options
from aioglob._visible.policy import Query
from aioglob._watch.state.files import (
    UNKNOWN_IDENTITY,
    Chunk,
    Entry,
    FileTable,
    FolderFiles,
    changed,
    items_of,
    look_up,
    origin_of,
    packed,
    records_of,
)

VERSION = 2

_MAGIC = b"aioglob checkpoint "
_LONGEST_VERSION = 8
_DAMAGED = "the checkpoint is damaged: it was cut short or edited"
_OPTIONS_THAT_MAY_DIFFER = ("modified_after", "modified_before")
"""These are often given as an age, and so have another value at each start."""

_Description = dict[str, Any]
"""The `roots`, `patterns` and `options` of a query, as JSON. Two watches are the same if their descriptions are."""


class Resumed(NamedTuple):
    """What an earlier watch had reported."""

    files: dict[str, FolderFiles]
    """By the shown path of their folder."""
    mount_points: Collection[str]
    """The shown paths of the folders that were mount points."""

    @classmethod
    def of(cls, records: dict[str, dict[str, bytes]], mount_points: Collection[str] = ()) -> "Resumed":
        """Sort and pack some records, which are given by their folder and their name."""
        files = {}
        for shown, by_name in records.items():
            # Sorting the items instead of just the names would hold the GIL three times as long.
            files[shown] = packed((name, by_name[name]) for name in sorted(by_name))
        return cls(files, mount_points)


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _description_of(query: Query) -> _Description:
    """Options at their defaults are left out, so that adding an option to aioglob leaves old checkpoints valid."""
    defaults = checked_options({}, SelectionOptions)
    options = {}
    for name in SelectionOptions.__annotations__:
        value = getattr(query.options, name)
        if value != getattr(defaults, name) and name not in _OPTIONS_THAT_MAY_DIFFER:
            options[name] = value
    description = {"roots": query.policy.reported_roots(), "patterns": query.patterns, "options": options}
    as_stored: _Description = json.loads(json.dumps(description))  # This turns the tuples into lists.
    return as_stored


# Writing


def encode(query: Query, reported: FileTable, mount_points: Collection[str], pending: Iterable[Match]) -> bytes:
    """Write a checkpoint. A watch that resumes from it reports the `pending` matches again."""
    folders = _as_if_unreported(reported, pending)
    # A mount point without matches needs no protection, and its name may be a denied one.
    mounts = [to_native(point) for point in sorted(mount_points) if any(shown.startswith(point) for shown in folders)]
    lines = [json.dumps(_description_of(query) | {"mounts": mounts})]
    for shown in sorted(folders):
        for chunk in folders[shown]:
            lines += _lines_for(shown, chunk)
    body = "\n".join([*lines, ""]).encode()
    return b"%s%d %s\n%s" % (_MAGIC, VERSION, _digest(body), body)


def _lines_for(shown: str, chunk: Chunk) -> Iterator[str]:
    """The lines for one chunk of a folder. Matches of another root or kind need a line of their own."""
    by_sort: dict[tuple[int, bool, bool], dict[str, Entry]] = {}
    for name, record in items_of(chunk):
        entry = Entry.of(record)
        by_sort.setdefault((entry.root_length, entry.is_folder, entry.is_link), {})[name] = entry
    for (root_length, is_folder, is_link), entries in by_sort.items():
        origin = origin_of(shown[:root_length], is_folder, is_link)
        line = {
            "root": origin.root,
            "folder": shown[root_length:],
            "kind": origin.kind,
            "is_symlink": is_link,
            "names": list(entries),
            "sizes": [entry.size for entry in entries.values()],
            "mtimes": [entry.mtime for entry in entries.values()],
            "identities": [entry.identity for entry in entries.values()],
        }
        yield json.dumps(line, separators=(",", ":"))


def _as_if_unreported(reported: FileTable, pending: Iterable[Match]) -> dict[str, FolderFiles]:
    """The reported files, changed so that a watch which resumes from them reports some matches again.

    A pending file is left out, so it will come as added. A pending removal is put back, so it will come as removed.
    """
    by_folder: dict[str, list[Match]] = {}
    for match in pending:
        if not isinstance(match, Match):
            raise TypeError(f"pending must hold the Match objects of batches, not {match!r:.200}")
        by_folder.setdefault(parent_of(inner(match.path)), []).append(match)

    folders = dict(reported.items())
    for shown, matches in by_folder.items():
        files = reported.get(shown)
        # A removed file that has come back since is left out like the others, and so comes as added.
        changes: dict[str, bytes | None] = dict.fromkeys(look_up(files, [match.name for match in matches]))
        for match in matches:
            if match._origin.is_removed:
                changes.setdefault(match.name, _record_of(match))
        folders[shown] = changed(files, changes)
    return {shown: files for shown, files in folders.items() if files}


def _record_of(match: Match) -> bytes:
    root_length = len(as_folder(inner(match.root)))
    is_folder = match.kind == "dir"
    return Entry(match._size, match._mtime, UNKNOWN_IDENTITY, root_length, is_folder, match.is_symlink).record()


# Reading


def decode(query: Query, checkpoint: bytes) -> Resumed:
    """Read a checkpoint. It raises `ValueError` unless the checkpoint is whole, and was written for the same query."""
    header, _, body = checkpoint.partition(b"\n")
    version = _checked_version(header, body)
    expected = _description_of(query)
    try:
        first, *lines = body.splitlines()
        stored = json.loads(first)
        differing = _differing_parts(stored, expected)
        mount_points = [as_folder(inner(path)) for path in stored["mounts"]] if version >= 2 else []
        if not differing:
            records: dict[str, dict[str, bytes]] = {}
            for line in lines:
                _read_line(json.loads(line), version, records)
            return Resumed.of(records, mount_points)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise ValueError(_DAMAGED) from None
    raise ValueError(f"the checkpoint is from another watch: it has other {' and '.join(differing)}")


def _checked_version(header: bytes, body: bytes) -> int:
    """The format of a checkpoint. It raises `ValueError` unless this release can read it, and the digest is right."""
    if not header.startswith(_MAGIC):
        raise ValueError("since is not an aioglob checkpoint")
    version, _, digest = header.removeprefix(_MAGIC).partition(b" ")
    if version.isdigit() and len(version) <= _LONGEST_VERSION and int(version) > VERSION:
        raise ValueError(f"the checkpoint has format {int(version)}, which needs a later version of aioglob")
    if version not in (b"1", b"2") or digest != _digest(body):
        raise ValueError(_DAMAGED)
    return int(version)


def _differing_parts(stored: _Description, expected: _Description) -> list[str]:
    """Which of `roots`, `patterns` and `options` make a checkpoint that of another watch."""
    options = {name: value for name, value in stored["options"].items() if name not in _OPTIONS_THAT_MAY_DIFFER}
    stored = stored | {"options": options}
    differing = [part for part in expected if stored[part] != expected[part]]
    if differing and "extensions" in expected["options"]:
        as_globs = _with_extensions_as_globs(expected)
        if all(stored[part] == as_globs[part] for part in as_globs):
            return []
    return differing


def _with_extensions_as_globs(description: _Description) -> _Description:
    """A description as the command's `-e` stored it up to version 0.3.0, which had no option `extensions`."""
    options = description["options"].copy()
    endings = [escape(ending) for ending in options.pop("extensions")]
    if description["patterns"] == ["**"]:
        choices = "{" + ",".join(endings) + "}" if len(endings) > 1 else endings[0]
        return description | {"patterns": [f"**/*{choices}"], "options": options}
    options["exclude"] = ["**", *(f"!*{ending}" for ending in endings), *options.get("exclude", ())]
    return description | {"options": options}


def _read_line(line: dict[str, Any], version: int, records: dict[str, dict[str, bytes]]) -> None:
    """Add the matches of one line to the records. It raises `ValueError` for a line that is malformed."""
    root = as_folder(inner(line["root"]))
    shown = root + line["folder"]
    names = line["names"]
    # The stamps of format 1 are not used. They hold the ctime, which changes for reasons that are no modification.
    identities = line["identities"] if version >= 2 else [UNKNOWN_IDENTITY] * len(line["stamps"])
    stats = StatColumns(
        sizes=array("q", line["sizes"]), mtimes=array("d", line["mtimes"]), inodes=array("q", identities)
    )

    are_plain_names = names == names_in(section_of(names))
    are_in_step = all(len(column) == len(names) for column in stats)
    is_a_folder = shown.startswith("/") and shown.endswith("/") and "/../" not in shown
    if not (are_plain_names and are_in_step and is_a_folder and line["kind"] in ("file", "dir")):
        raise ValueError
    new_records = records_of(stats, len(root), line["kind"] == "dir", line["is_symlink"])
    records.setdefault(shown, {}).update(zip(names, new_records, strict=True))
