"""A bound on the processor time that one answer's checks may take."""

import time
from itertools import islice

import regex


class CpuLimit:
    """Create and use it in one thread. Its methods raise `TimeoutError` once the time is used up."""

    def __init__(self, cpu_s: float) -> None:
        self._ends_s = time.thread_time() + cpu_s

    def left_s(self) -> float:
        if (left_s := self._ends_s - time.thread_time()) <= 0:
            raise TimeoutError
        return left_s

    def count(self, pattern: str, text: str, at_most: int | None = None) -> int:
        """Unlike `re`, `regex` can time out, and lets other threads run while it matches."""
        matches = regex.finditer(pattern, text, timeout=self.left_s(), concurrent=True)
        return sum(1 for _ in islice(matches, at_most) if self.left_s())

    def matches(self, pattern: str, text: str) -> bool:
        return self.count(pattern, text, 1) > 0
