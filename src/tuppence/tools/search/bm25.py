"""A BM25 index whose documents can be added and removed one at a time."""

import math
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from tuppence.tools.search.embedder import Vectors

# The customary constants.
_K1 = 1.2
_B = 0.75


class Bm25:
    def __init__(self) -> None:
        self._documents: dict[str, Mapping[str, float]] = {}
        self._lengths: dict[str, float] = {}
        self._postings: dict[str, dict[str, float]] = {}

    def put(self, name: str, counts: Mapping[str, float]) -> None:
        self.drop(name)
        self._documents[name], self._lengths[name] = counts, sum(counts.values())
        for term, count in counts.items():
            self._postings.setdefault(term, {})[name] = count

    def drop(self, name: str) -> None:
        self._lengths.pop(name, None)
        for term in self._documents.pop(name, ()):
            del self._postings[term][name]
            if not self._postings[term]:
                del self._postings[term]

    def scores(self, queries: Sequence[Collection[str]], names: Sequence[str]) -> Vectors:
        """A row for each query's terms and a column for each name. Other documents have no influence."""
        columns = {name: at for at, name in enumerate(names)}
        lengths = np.array([self._lengths[name] for name in names])
        damping = _K1 * (1 - _B + _B * lengths / (lengths.mean() or 1))
        scores = np.zeros((len(queries), len(names)), np.float32)
        for term in sorted({term for query in queries for term in query if term in self._postings}):
            found = {columns[name]: count for name, count in self._postings[term].items() if name in columns}
            at, counts = np.fromiter(found, int), np.fromiter(found.values(), float)
            rarity = math.log(1 + (len(names) - len(at) + 0.5) / (len(at) + 0.5))
            gain = rarity * counts * (_K1 + 1) / (counts + damping[at])
            for row, query in zip(scores, queries, strict=True):
                if term in query:
                    row[at] += gain
        return scores
