"""Joining the streamed pieces of a field whose meaning only its provider knows."""

from collections.abc import Iterable
from typing import Any

from tuppence.core.messages import Json

_PROSE = ("text", "summary", "thinking", "thought", "reasoning", "reasoning_content", "reasoning_text")
"""Fields whose pieces always add up. Servers may repeat any other in every piece."""
_LABELS = ("type", "id", "format", "name")


def joined_fields(pieces: Iterable[Json]) -> Json:
    values: dict[str, list[Any]] = {}
    for piece in pieces:
        for name, value in piece.items():
            values.setdefault(name, []).append(value)
    return {name: joined(each, name) for name, each in values.items()}


def joined(pieces: list[Any], name: str = "") -> Any:
    """A value that arrived in one piece is returned as it is."""
    given = [piece for piece in pieces if piece not in (None, "")]
    if len(given) < 2:
        return given[0] if given else "" if "" in pieces else None
    if name not in _PROSE and not isinstance(given[0], list) and given.count(given[0]) == len(given):
        return given[0]
    if all(isinstance(piece, str) for piece in given) and name not in _LABELS:
        return "".join(given)
    if all(isinstance(piece, dict) for piece in given):
        return joined_fields(given)
    if all(isinstance(piece, list) for piece in given):
        return [joined_fields(block) if len(block) > 1 else block[0] for block in _blocks(given)]
    return given[-1]


def _blocks(pieces: list[list[Any]]) -> list[list[Any]]:
    """The pieces of each item of a list. Only a piece's first item can go on from the piece before."""
    blocks: list[list[Any]] = []
    for piece in filter(None, pieces):
        if blocks and _continues(blocks[-1], piece[0]):
            blocks[-1].append(piece[0])
        else:
            blocks.append([piece[0]])
        blocks += ([item] for item in piece[1:])
    return blocks


def _continues(block: list[Any], item: Any) -> bool:
    first, last = block[0], block[-1]
    if not (isinstance(first, dict) and isinstance(item, dict)) or "data" in item:
        return False
    if any(first.get(label) != item.get(label) for label in ("type", "index")):
        return False
    if first.get("id") and item.get("id") and first["id"] != item["id"]:
        return False
    if any(item.get(name) for name in _PROSE):
        # A signature ends its block, unless every piece repeats it.
        return not last.get("signature") or last["signature"] == item.get("signature")
    return any(name in item for name in (*_PROSE, "signature", "closed"))
