"""What may be stored as a fact, and when two are the same."""

import unicodedata
from collections.abc import Iterable

from tuppence.core.errors import InvalidRequest
from tuppence.core.redaction import looks_secret
from tuppence.core.text import redact, well_formed
from tuppence.tools.memory import MAX_FACT_CHARS

_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"
"""Persian and Indic spelling needs them."""


def checked_fact(text: str, secrets: Iterable[str]) -> str:
    """One line with nothing invisible in it, so that a person accepts all that a model will read."""
    line = " ".join(well_formed(text).split())
    if len(line) > MAX_FACT_CHARS:
        raise InvalidRequest(f"fact: is over the limit of {MAX_FACT_CHARS} characters; make several of it")
    fact = "".join(c for c in line if c in _JOINERS or unicodedata.category(c) not in ("Cc", "Cf")).strip()
    if not gist_of(fact):
        raise InvalidRequest("fact: is empty")
    if redact(fact, secrets) != fact or looks_secret(fact):
        raise InvalidRequest("fact: seems to hold a password, a key or a card's number, which are not stored")
    return fact


def gist_of(fact: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", fact).casefold().split()).strip("-*\"'.!。 ")
