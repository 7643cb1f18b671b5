"""Finds the files whose names are most like a pattern that matched nothing."""

import re

from aioglob._model.match import Match
from aioglob._tool import globs
from aioglob._tool.call import Call
from aioglob._tool.inquiry import Inquiry

_MOST_OFFERED = 5
_MOST_PATTERNS = 2
_WILDCARD = r"(?<!\\)(?:[*?]++|\[[^\]]*+\])"


def _remembered_name(pattern: str) -> str | None:
    """What a pattern says of the file's name and folders. `*.py` says too little for any name to be near."""
    *folders, name = pattern.split("/")
    if re.match(r"\*+\.", name):
        return None
    name = globs.unescaped(re.sub(_WILDCARD, "", name)).rstrip(".")
    hints = [globs.unescaped(folder) for folder in folders if not globs.is_wild(folder)]
    return "/".join([*hints, name]) if re.search(r"\w", name) else None


async def near_names(inquiry: Inquiry, call: Call) -> list[Match]:
    """The best few in the searched folders, or if there are none, in the whole workspace."""
    texts = list(dict.fromkeys(filter(None, map(_remembered_name, globs.alternatives(call.pattern)))))
    texts = texts[:_MOST_PATTERNS]
    folders = tuple(path for path in call.path if path not in inquiry.files)
    for path in dict.fromkeys([folders, ()]):
        scope = call._replace(path=path, exclude=globs.negations(call.pattern) + call.exclude, max_depth=None)
        near = []
        for text in texts:
            near += await inquiry.nearest(scope, text, _MOST_OFFERED // len(texts))
        if near:
            return list(dict.fromkeys(near))
    return []
