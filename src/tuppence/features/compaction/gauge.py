"""The size of a task's history, and what re-reading it has cost, kept up in constant time a step."""

from tuppence.core.journal.events import Compacted, ImagesLimited
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import UserMessage
from tuppence.gateway.bounds import estimate_image_tokens, estimate_tokens


class HistorySize:
    """It reads nothing but the state, so a new one agrees with one that has followed the task from its start."""

    def __init__(self) -> None:
        self._start(None, 0)
        self._images: tuple[bool, ImagesLimited | None] = (False, None)

    def follow(self, state: TaskState, keep_messages: int, with_images: bool = False) -> None:
        images = (with_images, state.images_limited)
        is_same = state.compacted is self._compacted and state.segment_from == self._segment_from
        if not is_same or images != self._images:
            self._start(state.compacted, state.segment_from)
            self._images = images
        for message in state.history[len(self._all) - 1 :]:
            tokens = estimate_tokens([message]) + with_images * estimate_image_tokens(message)
            self._all.append(self._all[-1] + tokens)
            self._work.append(self._work[-1] + tokens * (not isinstance(message, UserMessage)))
        while self._counted < len(state.all_steps):
            self._advance(state, state.index_of(self._counted) - keep_messages)
            self.reread_tokens += self.work_before(state.index_of(self.steps))
            self._counted += 1
        self._advance(state, len(state.history) - keep_messages)

    def tokens_from(self, index: int) -> int:
        """Of the history, from one message to its end."""
        return self._all[-1] - self._all[index]

    def work_before(self, index: int) -> int:
        """The tokens of replies and results, which are what compaction drops."""
        return self._work[index]

    def _start(self, compacted: Compacted | None, segment_from: int) -> None:
        self._compacted, self._segment_from = compacted, segment_from
        self._all, self._work = [0], [0]
        self.steps = compacted.steps if compacted else 0
        """How many of the task's first steps could be dropped, with those that have been."""
        self.writes = 0
        """Of those steps, and not yet dropped."""
        self._counted = max(self.steps, segment_from)
        self.reread_tokens = 0
        """Those that could have been dropped, summed over the requests of this segment."""
        self.shadowed: set[str] = set()
        """The triggers of this segment that shadow mode has journalled."""

    def _advance(self, state: TaskState, last_index: int) -> None:
        while self.steps + 1 < len(state.all_steps) and state.index_of(self.steps + 1) <= last_index:
            self.writes += len(state.all_steps[self.steps].started)
            self.steps += 1
