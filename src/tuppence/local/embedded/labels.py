"""Chooses a label by embedding similarity. Asked to write one, the smallest models give the first on the list."""

import re
from collections.abc import Sequence
from functools import lru_cache

from tuppence.core.messages import Json
from tuppence.local.embedded.chat import ChatTurn
from tuppence.tools.search.embedder import Embedder, Vectors

MIN_LABELS = 3
"""Two labels are mostly opposites, which a sentence model takes for near neighbours."""

_GRADE = re.compile(r"positive|negative|neutral|low|medium|high|yes|no|true|false|[\W\d]*|[a-z]\d*|\d.*")
_WORD_BREAK = re.compile(r"[_/.-]+|(?<=[a-z])(?=[A-Z])")
_PART_END = re.compile(r"(?<=[.?!:])\s+|(?<=[。？！：])|\n")
_INSTRUCTION = re.compile(
    r"\b(?:classif|categor|label|intent)|^(?:reply|answer|respond) (?:only )?with\b|[:：]$"
    r"|\b(?:this|following) (?:\w+ )?(?:message|ticket|text|review|e-?mail|headline)\b",
    re.I,
)
_REQUIREMENT = re.compile(r"^Reply with (?:exactly one|JSON only)\b.*", re.M)


def has_topics(schema: Json) -> bool:
    return bool(_topics(schema)) or any(map(has_topics, _properties(schema).values()))


def narrowed(schema: Json, turn: ChatTurn, embedder: Embedder) -> Json:
    """The schema with each enum of topics, its own or a property's, cut to the closest label. Blocks."""
    if labels := _topics(schema):
        closeness = _vectors(embedder, labels) @ embedder.embed([subject(turn, labels)])[0]
        return schema | {"enum": [labels[int(closeness.argmax())]]}
    inner = {name: narrowed(each, turn, embedder) for name, each in _properties(schema).items()}
    return schema | {"properties": schema["properties"] | inner} if inner else schema


def subject(turn: ChatTurn, labels: Sequence[str]) -> str:
    """The text to be labelled. The words of the instruction would pull every text towards the same labels."""
    if turn.files:
        return "\n".join(content for _, content in turn.files)
    request = _REQUIREMENT.sub("", turn.request)
    parts = [
        part
        for part in map(str.strip, _PART_END.split(request))
        if not _INSTRUCTION.search(part) and 2 * sum(label in part for label in labels) <= len(labels)
    ]
    return " ".join(parts).strip(' "“”') or request


def _topics(schema: Json) -> tuple[str, ...]:
    """The enum's labels. Empty for grades, numbers or letters, which say nothing of a text's subject."""
    labels = schema.get("enum")
    if (
        not isinstance(labels, list)
        or len(labels) < MIN_LABELS
        or not all(isinstance(x, str) for x in labels)
    ):
        return ()
    return () if 2 * sum(bool(_GRADE.fullmatch(x.lower())) for x in labels) >= len(labels) else tuple(labels)


def _properties(schema: Json) -> dict[str, Json]:
    return {name: each for name, each in schema.get("properties", {}).items() if isinstance(each, dict)}


@lru_cache(maxsize=16)
def _vectors(embedder: Embedder, labels: tuple[str, ...]) -> Vectors:
    return embedder.embed([_WORD_BREAK.sub(" ", label).lower() for label in labels])
