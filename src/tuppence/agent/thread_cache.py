"""The folded earlier turns of the threads that a loop ran last, so that a turn reads only what is new."""

import sqlite3
from collections import OrderedDict
from dataclasses import dataclass, field

from tuppence.core.journal.events import TurnBegan
from tuppence.core.journal.state import TaskState
from tuppence.store.journal import Journal
from tuppence.store.threads import earlier_turns

MAX_THREADS = 100
MAX_BYTES = 16_000_000
"""Of the journals behind all that is kept. The last thread is kept whatever its size."""


@dataclass(slots=True)
class _Thread:
    state: TaskState = field(default_factory=lambda: TaskState("", ()))
    size: int = 0


class ThreadCache:
    """Once a turn has been claimed, nothing that the fold reads is added to the journals before it."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._journal = Journal(db)
        self._threads: OrderedDict[str, _Thread] = OrderedDict()
        """By the id of the first turn, which changes when old turns are pruned."""

    def state_of(self, task_id: str) -> TaskState:
        """Of a task that has been claimed."""
        state = TaskState(task_id, ())
        if turns := earlier_turns(self._db, self._journal.row(task_id)):
            state = self._folded(turns).copy()
            state.apply(TurnBegan(task_id))
        self._journal.fold(task_id, state)
        return state

    def _folded(self, turns: list[str]) -> TaskState:
        # Taken out meanwhile, so that a fold which fails is not kept.
        thread = self._threads.pop(turns[0], None)
        if thread is None or thread.state.turns != turns[: len(thread.state.turns)]:
            thread = _Thread()
        for turn in turns[len(thread.state.turns) :]:
            thread.state.apply(TurnBegan(turn))
            thread.size += self._journal.fold(turn, thread.state)
        room = MAX_BYTES - thread.size - sum(each.size for each in self._threads.values())
        while self._threads and (room < 0 or len(self._threads) >= MAX_THREADS):
            room += self._threads.popitem(last=False)[1].size
        self._threads[turns[0]] = thread
        return thread.state
