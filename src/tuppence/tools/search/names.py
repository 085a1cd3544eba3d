"""The tools that a query asks for by name."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tuppence.tools.search.words import spaced, split_name

_WORD = re.compile(r"[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+)*")
_LIST = re.compile(r"[A-Za-z0-9_.,;`'\"\s-]*")


def named_in(query: str, names: Sequence[str]) -> list[str]:
    """In the query's order. An MCP tool also answers to the name that its server gives it.

    In a sentence, a name that is a plain word does not count: "read my mail" does not ask for Read.
    """
    listed = query.strip().removeprefix("select:")
    # Providers allow no dots in a name, so a server's `files.read` is called `files_read`.
    words = [word.replace(".", "_") for word in _WORD.findall(listed)]
    wanted = {word.lower() for word in words}
    owners: dict[str, list[str]] = {}
    for name in names:
        for key in _keys(name) & wanted:
            owners.setdefault(key, []).append(name)
    if not (_LIST.fullmatch(listed) and wanted == owners.keys()):
        words = [word for word in words if " " in spaced(word)]
    found = (
        name for word in words for name in sorted(owners.get(word.lower(), ()), key=lambda name: name != word)
    )
    return list(dict.fromkeys(found))


@lru_cache(maxsize=20_000)
def _keys(name: str) -> frozenset[str]:
    return frozenset({name.lower(), split_name(name)[1].lower()})
