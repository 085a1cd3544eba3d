"""How close in meaning short texts are to a query."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from tuppence.tools.search.embedder import Embedder, Vectors
from tuppence.tools.search.preloader import Preloader

KEPT_TEXTS = 5000


@dataclass(slots=True)
class _Text:
    text: str
    vectors: Vectors | None = None

    def embed(self, embedder: Embedder) -> None:
        self.vectors = embedder.embed([self.text])[0]


def closeness(preloader: Preloader, query: str, texts: Sequence[str]) -> list[float]:
    """A cosine for each text, or none while the model is not ready. It blocks."""
    entries = [_entry(preloader.embedder, text) for text in texts]
    if not preloader.ready(entries):
        return []
    asked = preloader.embedder.embed([query])[0]
    return [float(entry.vectors @ asked) for entry in entries]


@lru_cache(maxsize=KEPT_TEXTS)
def _entry(embedder: Embedder, text: str) -> _Text:
    """The same one each time, so that a model embeds a text once."""
    return _Text(text)
