"""Choosing the facts that a request needs, by meaning, and by the words and parts of words that they share."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest

from tuppence.tools.search.words import terms

BYTES_PER_TOKEN = 3
"""Low for English, and about right for scripts that take several bytes a letter."""
WEAKEST_SHARE = 0.25
"""Of the best score. A fact that scores less shares only a common word, or a piece of one."""
LEAST_COSINE = 0.3
"""With the default sentence model, unrelated sentences score up to about 0.2, and a fact in other words 0.3 to 0.65."""


def tokens_of(fact: str) -> int:
    return len(fact.encode()) // BYTES_PER_TOKEN + 2


def ranked(facts: Sequence[str], request: str) -> list[int]:
    """The positions of the facts that match, best first, and of two that are alike the later."""
    wanted: dict[str, float] = {}
    for term in dict.fromkeys(terms(request)):
        pieces = _pieces(term)
        wanted |= dict.fromkeys(pieces, 1 / len(pieces))
    shared = [wanted.keys() & _pieces_of_fact(fact) for fact in facts]
    counts = Counter(piece for pieces in shared for piece in pieces)
    weights = {piece: wanted[piece] * math.log((len(facts) + 1) / (n - 0.5)) for piece, n in counts.items()}
    scores = [math.fsum(weights[piece] for piece in pieces) for pieces in shared]
    least = WEAKEST_SHARE * max(scores, default=0)
    return sorted((at for at, score in enumerate(scores) if score > least), key=lambda at: (-scores[at], -at))


def closest(cosines: Sequence[float]) -> list[int]:
    """The positions of the facts that are near in meaning, best first."""
    near = (at for at, cosine in enumerate(cosines) if cosine >= LEAST_COSINE)
    return sorted(near, key=lambda at: -cosines[at])


def in_turns(*orders: Sequence[int]) -> list[int]:
    """One from each in turn, so that a word that many facts share does not crowd out the one that is meant."""
    return [*dict.fromkeys(at for rank in zip_longest(*orders) for at in rank if at is not None)]


def within(facts: Sequence[str], order: Sequence[int], tokens: int) -> list[int]:
    """Those of `order` that fit, as they stand in `facts`."""
    kept = []
    for at in order:
        if (size := tokens_of(facts[at])) <= tokens:
            kept.append(at)
            tokens -= size
    return sorted(kept)


def matching(facts: Sequence[str], words: str) -> list[int]:
    """The positions of the facts that hold every one of these words."""
    wanted = {*terms(words)}
    return [at for at, fact in enumerate(facts) if wanted and wanted <= {*terms(fact)}]


@lru_cache(maxsize=1000)
def _pieces_of_fact(fact: str) -> tuple[str, ...]:
    return tuple({piece for term in terms(fact) for piece in _pieces(term)})


def _pieces(term: str) -> set[str]:
    """Only English is stemmed, so pieces find other languages' endings and compounds. Accents are often not typed."""
    word = "".join(c for c in unicodedata.normalize("NFD", term) if not "\u0300" <= c <= "\u036f")
    word = unicodedata.normalize("NFC", word)
    if any(map(str.isdigit, word)):
        return {word}
    size = 5 if word.isascii() else 4
    return {word, word[: size - 1], *(word[at : at + size] for at in range(len(word) - size + 1))}
