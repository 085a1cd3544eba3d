"""Finds what a tool's name and description fail to tell a model. The rules assume English."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tuppence.core.messages import ToolSpec
from tuppence.core.text import shorten
from tuppence.tools.search.words import spaced, terms

_RETURNS = re.compile(
    r"\b(?:returns?|returned|returning|outputs|yields|gives|responds|replies with|answers with"
    r"|(?:result|output|response) (?:is|has|holds|contains|includes))\b|\b(?:results?|output):",
    re.IGNORECASE,
)
_LIMITS = re.compile(
    r"\b(?:not (?:\w+ )?for|(?:do not|don['’]t|never|not to|not be|avoid) (?:use|used|using|call|called|calling)"
    r"|(?:use|used|call) (?:\w+ ){0,2}only|only (?:use|call|for|when|if|after)|instead|rather than|unless)\b",
    re.IGNORECASE,
)
_PUSHY = frozenset(
    "always amazing awesome best fastest greatest magic mandatory must perfect powerful preferred smart super "  # noqa: SIM905
    "ultimate".split()
)
_EMPTY = frozenset(
    "action api data do execute fn foo func function handle handler helper it main misc my new process run "  # noqa: SIM905
    "stuff test thing tool util utils v".split()
)
_EMPTY_TERMS = frozenset(terms(" ".join(_EMPTY)))
_MIN_NEW_TERMS = 2


@dataclass(frozen=True, slots=True)
class LintFinding:
    rule: str
    problem: str
    fix: str


def lint(spec: ToolSpec) -> list[LintFinding]:
    return [finding for rule in (_purpose, _inputs, _returns, _when_not, _name) for finding in rule(spec)]


def _purpose(spec: ToolSpec) -> Iterator[LintFinding]:
    fix = "Begin with what it does and to what, in the words that a request would use."
    if not spec.description.strip():
        yield LintFinding("purpose", "It has no description.", fix)
    elif len({*terms(spec.description)} - {*terms(spec.name)} - _EMPTY_TERMS) < _MIN_NEW_TERMS:
        yield LintFinding("purpose", "Its description says little that its name does not.", fix)


def _inputs(spec: ToolSpec) -> Iterator[LintFinding]:
    told = set(terms(spec.description))
    bare = [
        name
        for name, schema in (spec.parameters.get("properties") or {}).items()
        if not _explains_itself(schema) and not (terms(name) and told.issuperset(terms(name)))
    ]
    if bare:
        yield LintFinding(
            "inputs",
            f"Nothing explains {shorten(', '.join(bare), 200)}.",
            "Give each its meaning, unit or form: under Args in the docstring, or in its schema's description.",
        )


def _explains_itself(schema: object) -> bool:
    return isinstance(schema, dict) and any(schema.get(key) for key in ("description", "enum", "const"))


def _returns(spec: ToolSpec) -> Iterator[LintFinding]:
    if not _RETURNS.search(spec.description):
        yield LintFinding(
            "returns",
            "It does not say what comes back.",
            'Add a sentence such as "Returns the units in stock." A docstring\'s Returns section is not sent.',
        )


def _when_not(spec: ToolSpec) -> Iterator[LintFinding]:
    if not _LIMITS.search(spec.description):
        yield LintFinding(
            "when_not",
            "It does not say when not to use it.",
            'Name the nearest wrong use, as in "Not for exchanges; use exchange_item instead."',
        )


def _name(spec: ToolSpec) -> Iterator[LintFinding]:
    words = re.findall(r"[^\W\d]+", spaced(spec.name).lower())
    fix = "Name the action and its object, as in refund_order."
    if pushy := [word for word in words if word in _PUSHY]:
        yield LintFinding(
            "name", f"{pushy[0]!r} in its name can draw a model to it when another tool fits.", fix
        )
    elif _EMPTY.issuperset(words):
        yield LintFinding("name", "Its name could be any tool's.", fix)
