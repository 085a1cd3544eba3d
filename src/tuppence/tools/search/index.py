"""Finding the tools that fit a query, by meaning and by words."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np

from tuppence.core.messages import ToolSpec
from tuppence.core.text import shorten, well_formed
from tuppence.tools.search.bm25 import Bm25
from tuppence.tools.search.config import SearchConfig
from tuppence.tools.search.embedder import Embedder, Vectors, unit
from tuppence.tools.search.entries import IndexEntry
from tuppence.tools.search.names import named_in
from tuppence.tools.search.preloader import Preloader
from tuppence.tools.search.words import clauses, terms

QUERY_CHARS = 2000
"""The most that is read of a query. These bounds keep a search quick: the model's time grows with its input."""
CONTEXT_CHARS = 500
"""The most that is read of the task, and of the latest result."""
USE_CHARS = 300
MAX_CLAUSES, CLAUSE_CHARS = 5, 100


class ToolIndex:
    """Every method blocks, and is for one thread at a time."""

    def __init__(self, config: SearchConfig) -> None:
        self._config = config
        self._entries: dict[str, IndexEntry] = {}
        self._uses: dict[str, list[str]] = {}
        self._words = Bm25()
        self.preloader = (
            Preloader(Embedder(config.model), config.wait_s, config.retry_s) if config.model else None
        )

    @property
    def problem(self) -> str | None:
        """Why the last search could not use the model, and went by words alone."""
        return self.preloader.problem if self.preloader else None

    @property
    def preloading(self) -> bool:
        return self.preloader is not None and self.preloader.busy

    def update(self, specs: Sequence[ToolSpec]) -> None:
        """Replaces the set of tools. New and changed ones are embedded when a search needs them."""
        for name in self._entries.keys() - {spec.name for spec in specs}:
            del self._entries[name]
            self._words.drop(name)
        for spec in specs:
            if spec.name not in self._entries or self._entries[spec.name].spec != spec:
                self._put(spec)

    def learn(self, uses: Sequence[tuple[str, str]]) -> None:
        """Each query and the tool that then worked, oldest first. The tool need not be known yet."""
        if not (kept := self._config.uses_per_tool):
            return
        for query, name in uses_to_store(uses):
            self._uses[name] = [*(use for use in self._uses.get(name, ()) if use != query), query][-kept:]
        for name in {name for _, name in uses} & self._entries.keys():
            self._put(self._entries[name].spec)

    def search(
        self, query: str, among: Collection[str], limit: int, task: str = "", latest: str = ""
    ) -> list[tuple[str, float]]:
        """Best first, after any that the query names. A score is in standard deviations above the others."""
        names = sorted(self._entries.keys() & set(among))
        if not names or limit <= 0:
            return []
        query = query[:QUERY_CHARS]
        task = "" if task[:QUERY_CHARS] == query else task[:CONTEXT_CHARS]
        scores = self._scores(query, task, latest[:CONTEXT_CHARS], names, choosing=len(names) > limit)
        score_of = dict(zip(names, scores.tolist(), strict=True))
        named = named_in(query, names)
        # A named tool is given the top score, so that scores never rise down the list.
        best = dict.fromkeys(named, max(score_of.values()))
        rest = sorted((name for name in names if name not in best), key=lambda name: -score_of[name])
        return [*best.items(), *((name, score_of[name]) for name in rest[:limit])][:limit]

    def _put(self, spec: ToolSpec) -> None:
        old = self._entries.get(spec.name)
        entry = IndexEntry(spec, self._uses.get(spec.name, ()), old.embedded if old else {})
        self._entries[spec.name] = entry
        self._words.put(spec.name, entry.counts())

    def _scores(self, query: str, task: str, latest: str, names: Sequence[str], choosing: bool) -> Vectors:
        """Words and meaning have unlike scales, so each is standardised before they are mixed."""
        config, preloader = self._config, self.preloader
        parts = clauses(query)[:MAX_CLAUSES]
        texts = [set(terms(text)) for text in (latest, task, query, *parts)]
        by_words = _z_scores(self._words.scores(texts, names))
        of_latest, rows = by_words[0], by_words[1:]
        entries = [self._entries[name] for name in names]
        # Where every tool is returned, their order is not worth a download.
        if preloader and (choosing or preloader.loaded) and preloader.ready(entries):
            by_meaning = self._by_meaning(preloader.embedder, entries, task, query, parts)
            rows = config.word_share * rows + (1 - config.word_share) * by_meaning
        of_task, of_query, of_parts = rows[0], rows[1], rows[2:]
        if parts:
            of_query = (1 - config.clause_share) * of_query + config.clause_share * of_parts.max(axis=0)
        scores: Vectors = of_query + config.task_weight * of_task + config.latest_weight * of_latest
        return scores

    def _by_meaning(
        self, embedder: Embedder, entries: Sequence[IndexEntry], task: str, query: str, parts: Sequence[str]
    ) -> Vectors:
        """A row for the task, one for the query, and one for each of its parts."""
        tools = np.array([entry.vectors for entry in entries])
        tokens = embedder.embed_tokens(query)
        whole, inner = unit(tokens.mean(axis=0)), unit(tokens[1:-1])
        of_task = _task_vector(embedder, task) if task.strip() else np.zeros_like(whole)
        asked = np.vstack([of_task, whole, embedder.embed([part[:CLAUSE_CHARS] for part in parts]), inner])
        closeness = np.maximum(asked @ tools[:, 0].T, asked @ tools[:, 1].T)
        rows = _z_scores(closeness[: 2 + len(parts)])
        if len(inner):
            # The mean of a long request blurs the one word that says what it needs.
            of_tokens = _z_scores(closeness[2 + len(parts) :].max(axis=0))
            rows[1] += self._config.token_share * (of_tokens - rows[1])
        else:
            rows[1] = 0
        return rows


def uses_to_store(uses: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
    """The uses to store, each query as one short line. A query that names its tool teaches nothing, and is dropped."""
    lines = ((well_formed(shorten(query, USE_CHARS)), name) for query, name in uses)
    return [(line, name) for line, name in lines if terms(line) and not named_in(line, [name])]


@lru_cache(maxsize=128)
def _task_vector(embedder: Embedder, task: str) -> Vectors:
    vector: Vectors = embedder.embed([task])[0]
    return vector


def _z_scores(rows: Vectors) -> Vectors:
    spread = np.maximum(rows.std(axis=-1, keepdims=True), 1e-4)
    scaled: Vectors = (rows - rows.mean(axis=-1, keepdims=True)) / spread
    return scaled
