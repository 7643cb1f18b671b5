"""The checkpoint: the files that a watch has reported, as bytes that outlive the process.

The manual describes the format. Every later version of aioglob must go on reading version 1.
"""

import json
from array import array
from collections.abc import Iterator

from aioglob._fs.mounts import NO_LANE
from aioglob._fs.paths import as_folder, inner, native
from aioglob._fs.reader import StatColumns
from aioglob._match.names import names_in, section_of
from aioglob._model.options import SelectionOptions, checked_options
from aioglob._walk.found import Found, Route
from aioglob._walk.policy import Query
from aioglob._watch.known import Snapshot

VERSION = 1

_MAGIC = b"aioglob checkpoint"
_NAMES_PER_LINE = 4096


def _identity(query: Query) -> dict[str, object]:
    """What makes two watches the same. Defaults are left out, so that a new option does not change it."""
    defaults = checked_options({}, SelectionOptions)
    given = {name: getattr(query.options, name) for name in SelectionOptions.__annotations__}
    options = {name: value for name, value in given.items() if value != getattr(defaults, name)}
    roots = list(map(native, query.policy.innermost_roots()))
    identity: dict[str, object] = json.loads(
        json.dumps({"roots": roots, "patterns": query.patterns, "options": options})
    )
    return identity


def _digest(body: bytes) -> bytes:
    import hashlib  # It is slow to import. Only workers get here, so the event loop never waits for it.

    return hashlib.sha256(body).hexdigest().encode()


def _lines(found: Found) -> Iterator[str]:
    assert found.stats
    origin, names = found.origin(found.folders[0]), names_in(found.sections[0])
    place = {"root": origin.root, "folder": origin.relative, "kind": origin.kind, "is_symlink": origin.is_symlink}
    for start in range(0, len(names), _NAMES_PER_LINE):
        part = slice(start, start + _NAMES_PER_LINE)
        columns = {name: column[part].tolist() for name, column in found.stats._asdict().items()}
        yield json.dumps(place | {"names": names[part]} | columns, separators=(",", ":"))


def encode(query: Query, snapshot: Snapshot) -> bytes:
    """Write a checkpoint."""
    lines = [line for batches in snapshot.values() for found in batches for line in _lines(found)]
    body = "\n".join([json.dumps(_identity(query)), *lines, ""]).encode()
    return b"%s %d %s\n%s" % (_MAGIC, VERSION, _digest(body), body)


def decode(query: Query, checkpoint: bytes) -> Snapshot:
    """Read a checkpoint. It raises `ValueError` unless it is whole, and was written for the same query."""
    header, _, body = checkpoint.partition(b"\n")
    if not header.startswith(_MAGIC + b" "):
        raise ValueError("since is not an aioglob checkpoint")
    version, _, digest = header.removeprefix(_MAGIC + b" ").partition(b" ")
    if version.isdigit() and len(version) < 9 and int(version) > VERSION:
        raise ValueError(f"the checkpoint has format {int(version)}, which needs a later version of aioglob")
    damaged = ValueError("the checkpoint is damaged: it was cut short or edited")
    if version != b"%d" % VERSION or digest != _digest(body):
        raise damaged
    snapshot: dict[str, list[Found]] = {}
    expected = _identity(query)
    try:
        first, *lines = body.splitlines()
        identity = json.loads(first)
        differing = [part for part in expected if identity[part] != expected[part]]
        for found in () if differing else map(_found_in, lines):
            if found.route.root not in identity["roots"]:
                raise damaged
            snapshot.setdefault(found.folders[0], []).append(found)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise damaged from None
    if differing:
        raise ValueError(f"the checkpoint is from another watch: it has other {' and '.join(differing)}")
    return snapshot


def _found_in(line: bytes) -> Found:
    record = json.loads(line)
    root, names = as_folder(inner(record["root"])), record["names"]
    stats = StatColumns(array("q", record["sizes"]), array("d", record["mtimes"]), array("q", record["stamps"]))
    route = Route(record["root"], root, root, NO_LANE)
    found = Found([root + record["folder"]], [section_of(names)], route, record["kind"], record["is_symlink"], stats)
    is_consistent = {len(names), len(stats.sizes), len(stats.mtimes), len(stats.stamps)} == {
        found.count
    } and found.kind in ("file", "dir")
    if not (is_consistent and found.count and found.folders[0].endswith("/") and "/../" not in found.folders[0]):
        raise ValueError
    return found
