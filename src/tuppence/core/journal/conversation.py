"""The part of a task's state that a model is sent: its steps and history, and the ways in which they are rewritten."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from tuppence.core.calls import Stop, Usage
from tuppence.core.journal import events as ev
from tuppence.core.journal.evaluation import GoalsSet
from tuppence.core.messages import (
    AssistantMessage,
    Message,
    ToolCall,
    ToolResult,
    UserMessage,
    images_dropped,
    portable,
)
from tuppence.core.requests import TaskRequest


@dataclass(slots=True)
class Step:
    """One reply of the main model, and what came of its tool calls."""

    message: AssistantMessage
    """With deferred calls unwrapped. The history has it as it was written."""
    stop: Stop
    results: dict[str, ev.ToolFinished] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)
    """Writes that have had their effect, or may have."""
    restarted: set[str] = field(default_factory=set)
    """Started writes that were begun again, so that withdrawing the last try leaves the first in doubt."""
    starts: Counter[str] = field(default_factory=Counter)
    """How often each write was begun."""
    resumed: bool = False
    """A person took the task up again after this step."""
    reviewed: bool = False
    """A message followed this step, so its reply is not the final answer."""
    refined: bool = False
    duplicates: dict[str, str] = field(default_factory=dict)
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    at: float = 0
    position: int = 0
    """How many messages came before it in the history, counting those that compaction has dropped."""

    @property
    def pending(self) -> list[ToolCall]:
        return [call for call in self.message.tool_calls if call.id not in self.results]


@dataclass(frozen=True, slots=True)
class Anchor:
    """The provider's own count of the history up to and including a reply."""

    usage: Usage
    index: int
    """Of that reply in `TaskState.history`."""


@dataclass(frozen=True, slots=True)
class Opening:
    request: TaskRequest
    plan: ev.Planned
    brief: ev.Briefed | None
    goals: GoalsSet | None
    shows_images: bool = True


class Conversation:
    request: TaskRequest
    steps: list[Step]
    """These two are of the latest turn."""

    def __init__(self) -> None:
        self.first: Opening | None = None
        """What the conversation's first message is made from, once that is fixed."""
        self.history: list[Message] = []
        """Everything after that message. Within a segment it only grows."""
        self.all_steps: list[Step] = []
        """Of the whole conversation. What is in view, and what is compacted, is numbered by these."""
        self.segment: ev.SegmentOpened | None = None
        self.segment_from = 0
        """The number of the conversation's steps before this segment."""
        self.anchor: Anchor | None = None
        self.call_ids: set[str] = set()
        self.doubtful: list[ToolCall] = []
        """Writes that began and never reported how they ended."""
        self.said: list[tuple[int, str]] = []
        """What people said after the first message, each with the number of steps before it."""
        self.told: list[tuple[int, ev.Briefed | ev.Nudged]] = []
        """What Tuppence added to the history, likewise."""
        self.skills: dict[str, tuple[int, str]] = {}
        """The results that hold a skill's body, by their key in `visible`, each with its step's number."""
        self.visible: dict[str, int] = {}
        """What the model has in view, and the step that showed it. 0 is the first message."""
        self.compacted: ev.Compacted | None = None
        self.images = 0
        """How many the first message and the history hold."""
        self.image_limits: dict[str, int] = {}
        self.images_limited: ev.ImagesLimited | None = None
        self.degraded = 0
        """Replies discarded since the last compaction."""
        self._dropped = 0
        self._unsent: list[str] = []

    @property
    def pending(self) -> list[ToolCall]:
        return self.steps[-1].pending if self.steps else []

    def index_of(self, steps: int) -> int:
        """Where in `history` the first `steps` steps end. They must include all that were compacted."""
        if steps < len(self.all_steps):
            return self.all_steps[steps].position - self._dropped
        return len(self.history)

    def _show(self, keys: Iterable[str], step: int) -> None:
        self.visible |= dict.fromkeys(keys, step)

    def _compact(self, event: ev.Compacted) -> None:
        for rewrite in event.rewrites:
            self._rewrite(*rewrite)
        if event.steps:
            cut = self.index_of(event.steps)
            self.history = [UserMessage(event.text), *portable(self.history[cut:])]
            self._dropped += cut - 1
        self.compacted, self.degraded = event, 0
        self._history_changed()
        self.visible = {key: step for key, step in self.visible.items() if not 0 < step <= event.steps}
        self._show(event.shows, event.steps)

    def _limit_images(self, event: ev.ImagesLimited) -> None:
        for rewrite in event.rewrites:
            self._rewrite(*rewrite)
        if event.earlier_turns and self.first and self.first.request is not self.request:
            self.first = replace(self.first, shows_images=False)
            attached = [
                (at, each)
                for at, each in enumerate(self.history)
                if isinstance(each, UserMessage) and each.images
            ]
            for at, message in attached[:-1] if self.request.images else attached:
                self.history[at] = images_dropped(message)
        self.images_limited = event
        self.image_limits |= event.limits
        self._history_changed()

    def _history_changed(self) -> None:
        """The next request opens a segment."""
        self.anchor = None
        self.segment = self.segment and replace(self.segment, fingerprint="")
        self.images = sum(len(each.images) for each in self.history if not isinstance(each, AssistantMessage))
        self.images += len(self.first.request.images) if self.first and self.first.shows_images else 0

    def _rewrite(self, number: int, call_number: int, text: str, images: int | None = None) -> None:
        step, index = self.all_steps[number - 1], self.index_of(number - 1) + call_number
        result, sent = step.results[step.message.tool_calls[call_number - 1].id], self.history[index]
        assert isinstance(sent, ToolResult)
        self.history[index] = replace(sent, content=text, images=sent.images[:images])
        self._set_results(number, {result.call_id: replace(result, shown=text, shows=())})
        for key in result.shows:
            self.visible.pop(key, None)

    def _set_results(self, number: int, results: dict[str, ev.ToolFinished]) -> None:
        step = self.all_steps[number - 1]
        step = self.all_steps[number - 1] = replace(step, results=step.results | results)
        if (from_end := number - 1 - len(self.all_steps)) >= -len(self.steps):
            self.steps[from_end] = step

    def _add_human_message(self, text: str | None) -> None:
        if text is not None:
            self.said.append((len(self.all_steps), text))
        self._add_message(text)

    def _add_message(self, text: str | None) -> None:
        if text is None:
            return
        if self.steps:
            self.steps[-1].reviewed = True
        if self.pending:
            self._unsent.append(text)
        else:
            self.history.append(UserMessage(text))

    def _open_segment(self, event: ev.SegmentOpened) -> None:
        self.segment, self.anchor, self.segment_from = event, None, len(self.all_steps)
        self.history = portable(self.history)
        self.call_ids = {message.call_id for message in self.history if isinstance(message, ToolResult)}
