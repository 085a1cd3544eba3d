"""Loads the sentence model and embeds what is searched on a background thread, so that no search waits long."""

import threading
import time
from collections.abc import Sequence
from typing import Protocol

from tuppence.tools.search.embedder import Embedder, EmbedderUnavailable, Vectors


class Entry(Protocol):
    vectors: Vectors | None

    def embed(self, embedder: Embedder) -> None: ...


class Preloader:
    def __init__(self, embedder: Embedder, wait_s: float, retry_s: float) -> None:
        self.embedder = embedder
        self.loaded = False
        self.problem: str | None = None
        """Why the last call of `ready` returned False."""
        self._wait_s = wait_s
        self._retry_s = retry_s
        self._thread = threading.Thread()
        self._wait_until = self._retry_at = 0.0
        self._failure: str | None = None

    @property
    def busy(self) -> bool:
        return self._thread.is_alive()

    def ready(self, entries: Sequence[Entry]) -> bool:
        """Whether all entries are embedded. The wait counts from the work's start, so a stall delays only once."""
        ready = self._wait_for(entries)
        doing = "reading the tools" if self.loaded else "being fetched"
        self.problem = None if ready else self._failure or f"{self.embedder.model} is still {doing}."
        return ready

    def _wait_for(self, entries: Sequence[Entry]) -> bool:
        while lacking := [entry for entry in entries if entry.vectors is None]:
            if not self.busy:
                if time.monotonic() < self._retry_at:
                    return False
                self._start(lacking)
            if (left_s := self._wait_until - time.monotonic()) <= 0:
                return False
            self._thread.join(left_s)
        return True

    def _start(self, entries: Sequence[Entry]) -> None:
        # Nobody waits for a second try at what has failed before.
        self._wait_until = time.monotonic() + (0 if self._failure else self._wait_s)
        self._thread = threading.Thread(target=self._work, args=(entries,), name="embedding", daemon=True)
        self._thread.start()

    def _work(self, entries: Sequence[Entry]) -> None:
        try:
            self.embedder.load()
            self.loaded, self._failure = True, None
            for entry in entries:
                entry.embed(self.embedder)
        except Exception as error:  # Whatever is wrong with the model, the search by words still works.
            known = isinstance(error, EmbedderUnavailable)
            self._failure = str(error) if known else f"{self.embedder.model} failed: {error!r:.200}."
            self._retry_at = time.monotonic() + self._retry_s
