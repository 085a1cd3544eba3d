"""The loops, and which of them takes a task. The pool grows for subagents, and shrinks when they are done."""

import time
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import count

from tuppence.agent.ports import LoopPort
from tuppence.service.config import ServerConfig, loop_name


class Pool:
    def __init__(
        self, config: ServerConfig, loops: Mapping[str, LoopPort], spare: Callable[[str], LoopPort] | None
    ) -> None:
        """`spare` gives a handle to a loop that will exist once `spare_loops` has named it."""
        self.loops = dict(loops)
        self._config = config
        self._permanent = [*loops]
        self._spare = spare
        self._load: Counter[str] = Counter()
        self._used_at: dict[str, float] = {}
        # No name is used twice, so that no task is sent to a loop that is being ended.
        self._names = (name for name in map(loop_name, count(len(loops))) if name not in self.loops)

    def take(self, last: str | None, may_be_running: bool, is_subagent: bool, parent_loop: str | None) -> str:
        """Choose a task's loop. `last` is the one that last had it, and `parent_loop` the one that has its parent."""
        if last and last not in self.loops and may_be_running and self._spare:
            self.loops[last] = self._spare(last)
        if last is None or last not in self.loops:
            last = (
                self._apart_from(parent_loop)
                if is_subagent
                else min(self._permanent, key=self._load.__getitem__)
            )
        self._load[last] += 1
        return last

    def release(self, name: str) -> None:
        self._load[name] -= 1
        self._used_at[name] = time.monotonic()

    def spare_loops(self) -> list[str]:
        """The loops beyond the permanent ones that should exist now."""
        idle_since = time.monotonic() - self._config.spare_loop_idle_s
        for name in [name for name in self.loops if name not in self._permanent]:
            if not self._load[name] and self._used_at[name] < idle_since:
                del self.loops[name], self._used_at[name], self._load[name]
        return [name for name in self.loops if name not in self._permanent]

    def _apart_from(self, parent_loop: str | None) -> str:
        others = [name for name in self.loops if name != parent_loop]
        best = min(others or self.loops, key=self._load.__getitem__)
        if self._load[best] and self._spare and len(self.loops) < self._config.max_loops:
            best = next(self._names)
            self.loops[best] = self._spare(best)
        return best
