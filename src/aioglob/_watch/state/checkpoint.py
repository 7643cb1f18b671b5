"""What a watch resumes from: a checkpoint, which holds the reported files as bytes, or the caller's own record.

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
import math
import os
import posixpath
from array import array
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from aioglob._fs.paths import as_folder, escape, inner, name_of, parent_of
from aioglob._fs.reader import StatColumns
from aioglob._fs.roots import to_native
from aioglob._match.names import names_in, section_of
from aioglob._model.match import Match
from aioglob._model.options import SelectionOptions, checked_options
from aioglob._visible.policy import Query
from aioglob._walk.work.found import bounds_of
from aioglob._watch.state.files import (
    FROM_A_RECORD,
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

_MAGIC = b"aioglob checkpoint"
_NO_PART_OF_THE_IDENTITY = ("modified_after", "modified_before")
"""These are often given as an age, and so have another value at each start."""


class Resumed(NamedTuple):
    """What an earlier watch had reported."""

    files: dict[str, FolderFiles]
    mount_points: Collection[str] = ()
    """The shown paths of the folders that were mount points."""


def _in_order(records: dict[str, dict[str, bytes]]) -> dict[str, FolderFiles]:
    return {shown: packed((name, files[name]) for name in sorted(files)) for shown, files in records.items()}


# Checkpoints


def _identity(query: Query) -> dict[str, Any]:
    """What makes two watches the same. Defaults are left out, so that a new option does not change it."""
    defaults = checked_options({}, SelectionOptions)
    given = {name: getattr(query.options, name) for name in SelectionOptions.__annotations__}
    options = _lasting({name: value for name, value in given.items() if value != getattr(defaults, name)})
    roots = query.policy.reported_roots()
    identity: dict[str, Any] = json.loads(json.dumps({"roots": roots, "patterns": query.patterns, "options": options}))
    return identity


def _as_globs(identity: dict[str, Any]) -> dict[str, Any]:
    """An identity as the command's `-e` stored it up to version 0.3.0, which had no option `extensions`."""
    options = identity["options"].copy()
    endings = list(map(escape, options.pop("extensions")))
    if identity["patterns"] == ["**"]:
        choices = "{" + ",".join(endings) + "}" if len(endings) > 1 else endings[0]
        return identity | {"patterns": [f"**/*{choices}"], "options": options}
    options["exclude"] = ["**", *(f"!*{ending}" for ending in endings), *options.get("exclude", ())]
    return identity | {"options": options}


def _differing(stored: dict[str, Any], expected: dict[str, Any]) -> list[str]:
    return [part for part in expected if stored[part] != expected[part]]


def _lasting(options: dict[str, object]) -> dict[str, object]:
    return {name: options[name] for name in options if name not in _NO_PART_OF_THE_IDENTITY}


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()


def _lines(shown: str, chunk: Chunk) -> Iterator[str]:
    by_sort: dict[tuple[int, bool, bool], dict[str, Entry]] = {}
    for name, record in items_of(chunk):
        entry = Entry.of(record)
        by_sort.setdefault((entry.root_length, entry.is_folder, entry.is_link), {})[name] = entry
    for (root_length, is_folder, is_link), entries in by_sort.items():
        origin = origin_of(shown[:root_length], is_folder, is_link)
        place = {"root": origin.root, "folder": shown[root_length:], "kind": origin.kind, "is_symlink": is_link}
        columns = {
            "names": list(entries),
            "sizes": [entry.size for entry in entries.values()],
            "mtimes": [entry.mtime for entry in entries.values()],
            "identities": [entry.identity for entry in entries.values()],
        }
        yield json.dumps(place | columns, separators=(",", ":"))


def _as_if_unreported(reported: FileTable, pending: Iterable[Match]) -> dict[str, FolderFiles]:
    """The reported files, changed so that a watch which resumes from them reports some matches again."""
    by_folder: dict[str, list[Match]] = {}
    for match in pending:
        if not isinstance(match, Match):
            raise TypeError(f"pending must hold the Match objects of batches, not {match!r:.200}")
        by_folder.setdefault(parent_of(inner(match.path)), []).append(match)
    changes: dict[str, dict[str, bytes | None]] = {}
    for shown, matches in by_folder.items():
        # A removed file that has come back since is left out like the others, and so is added again.
        present = look_up(reported.get(shown), [match.name for match in matches])
        records = changes[shown] = dict.fromkeys(present)
        for match in matches:
            if match._origin.is_removed:
                root_length = len(as_folder(inner(match.root)))
                is_folder = match.kind == "dir"
                entry = Entry(match._size, match._mtime, UNKNOWN_IDENTITY, root_length, is_folder, match.is_symlink)
                records.setdefault(match.name, entry.record())
    folders = dict(reported.items()) | {shown: changed(reported.get(shown), changes[shown]) for shown in changes}
    return {shown: files for shown, files in folders.items() if files}


def encode(query: Query, reported: FileTable, mount_points: Collection[str], pending: Iterable[Match]) -> bytes:
    """Write a checkpoint, after which the `pending` matches are reported again."""
    folders = _as_if_unreported(reported, pending)
    # A mount point without matches needs no protection, and may be one that is denied.
    mounts = [to_native(point) for point in sorted(mount_points) if any(shown.startswith(point) for shown in folders)]
    lines = [line for shown in sorted(folders) for chunk in folders[shown] for line in _lines(shown, chunk)]
    body = "\n".join([json.dumps(_identity(query) | {"mounts": mounts}), *lines, ""]).encode()
    return b"%s %d %s\n%s" % (_MAGIC, VERSION, _digest(body), body)


def decode(query: Query, checkpoint: bytes) -> Resumed:
    """Read a checkpoint. It raises `ValueError` unless it is whole, and was written for the same query."""
    header, _, body = checkpoint.partition(b"\n")
    if not header.startswith(_MAGIC + b" "):
        raise ValueError("since is not an aioglob checkpoint")
    version, _, digest = header.removeprefix(_MAGIC + b" ").partition(b" ")
    if version.isdigit() and len(version) < 9 and int(version) > VERSION:
        raise ValueError(f"the checkpoint has format {int(version)}, which needs a later version of aioglob")
    damaged = ValueError("the checkpoint is damaged: it was cut short or edited")
    if version not in (b"1", b"2") or digest != _digest(body):
        raise damaged
    records: dict[str, dict[str, bytes]] = {}
    expected = _identity(query)
    try:
        first, *lines = body.splitlines()
        identity = json.loads(first)
        identity["options"] = _lasting(identity["options"])
        differing = _differing(identity, expected)
        if query.options.extensions and not _differing(identity, _as_globs(expected)):
            differing = []
        mount_points = [as_folder(inner(path)) for path in identity["mounts"]] if version == b"2" else []
        for line in () if differing else lines:
            _read_line(json.loads(line), version == b"2", records)
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        raise damaged from None
    if differing:
        raise ValueError(f"the checkpoint is from another watch: it has other {' and '.join(differing)}")
    return Resumed(_in_order(records), mount_points)


def _read_line(line: dict[str, Any], has_identities: bool, records: dict[str, dict[str, bytes]]) -> None:
    root, names = as_folder(inner(line["root"])), line["names"]
    shown = root + line["folder"]
    # The stamps of format 1 hold the ctime, which changes for reasons that are no modification.
    identities = line["identities"] if has_identities else [UNKNOWN_IDENTITY for _ in line["stamps"]]
    stats = StatColumns(
        sizes=array("q", line["sizes"]), mtimes=array("d", line["mtimes"]), inodes=array("q", identities)
    )
    is_consistent = names == names_in(section_of(names)) and all(len(column) == len(names) for column in stats)
    is_a_folder = shown.startswith("/") and shown.endswith("/") and "/../" not in shown
    if not (is_consistent and is_a_folder and line["kind"] in ("file", "dir")):
        raise ValueError
    packed_records = records_of(stats, len(root), line["kind"] == "dir", line["is_symlink"])
    records.setdefault(shown, {}).update(zip(names, packed_records, strict=True))


# The caller's own record


def from_record(query: Query, rows: Iterable[Any]) -> Resumed:
    """Read rows of a path, a size and an mtime. It raises `ValueError` for one that is malformed."""
    roots = list(map(as_folder, query.policy.innermost_roots()))
    is_within_bounds = bounds_of(query.options)
    records: dict[str, dict[str, bytes]] = {}
    for row in rows:
        try:
            typed, size, mtime = row
            path = inner(os.fsdecode(typed))
            is_a_size = isinstance(size, int) and not isinstance(size, bool) and 0 <= size < 2**63
            if not (path and "\0" not in path and is_a_size and math.isfinite(mtime)):
                raise ValueError
        except (ValueError, TypeError, OverflowError):
            raise ValueError(f"each row of since must be (path, size, mtime), not {row!r:.200}") from None
        if len(roots) > 1 and not path.startswith("/"):
            raise ValueError(f"with several roots, the paths in since must be absolute, not {typed!r:.200}")
        path = as_folder(posixpath.normpath(posixpath.join(roots[0], path)))
        root = next((root for root in roots if parent_of(path).startswith(root)), None)
        if root and is_within_bounds(size, float(mtime)):
            entry = Entry(
                size=size,
                mtime=float(mtime),
                identity=FROM_A_RECORD,
                root_length=len(root),
                is_folder=query.options.kind == "dir",
            )
            records.setdefault(parent_of(path), {})[name_of(path)] = entry.record()
    return Resumed(_in_order(records))
