"""A task's state: a fold over its journal, so that starting and resuming are one path."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from typing import Any

from tuppence.core.journal import events as ev
from tuppence.core.journal.calibration import Calibrated
from tuppence.core.journal.conversation import Anchor, Conversation, Opening, Step
from tuppence.core.journal.evaluation import Baseline, Evaluated, GoalsSet
from tuppence.core.journal.ladder import Climb, Climbed, RungFailed
from tuppence.core.messages import (
    ToolCall,
    ToolResult,
    UserMessage,
    unwrapped,
)
from tuppence.core.requests import Attachment

_CONVERSATION = (
    *("history", "all_steps", "said", "told", "skills", "visible", "known_files", "doubtful"),
    *("first", "compacted", "degraded", "notices", "images_limited", "_dropped"),
)
"""What a clean start puts back."""


class TaskState(Conversation):
    """In a thread, the conversation runs through all the turns. Everything else is of this turn alone."""

    def __init__(self, task_id: str, events: Iterable[ev.JournalEvent]) -> None:
        super().__init__()
        self.id = task_id
        self.last_turns_route: ev.Routed | None = None
        self.turns: list[str] = []
        """The ids of the thread's tasks, where there is more than this one."""
        self.files: dict[str, tuple[Attachment, ...]] = {}
        """The attachments of each."""
        self.known_files: dict[str, str] = {}
        """Digests of the files that it has read or written, by real path."""
        self.baselines: dict[str, Baseline] = {}
        """By command. A later turn keeps the first, so that an earlier turn's change to a check still counts."""
        for event in events:
            self.apply(event)

    def copy(self) -> "TaskState":
        """For the next turn to go on from. They share their older steps, which are replaced and never changed."""
        state = copy(self)
        vars(state).update(
            (name, value.copy()) for name, value in vars(self).items() if isinstance(value, list | dict | set)
        )
        if self.steps:
            state._set_results(len(self.all_steps), {})
        return state

    def _begin(self, plan: ev.Planned) -> None:
        self.plan = plan
        self.max_steps = plan.max_steps
        self.steps_stated = plan.steps_stated
        self.budget_nanousd = plan.budget_nanousd
        self.ceiling_nanousd = plan.ceiling_nanousd
        self.steps = []
        self.route: ev.Routed | None = None
        self.routes: list[ev.Routed] = []
        self.brief: ev.Briefed | None = None
        """The end of the user's message."""
        self.unbriefed: ev.Resumed | None = None
        """A resumption that the agent has yet to be briefed on."""
        self.answers: dict[str, ev.Answered] = {}
        self.responses: dict[str, str] = {}
        self.asked: ev.Asked | None = None
        self.questions = 0
        self.resumes = 0
        self.resumed: ev.Resumed | None = None
        """A person's answer to the question in `asked`."""
        self.watched_from = 0
        """Guards count from this step, so that a resumed task gets a fresh start."""
        self.notices: set[str] = set()
        self.closing: tuple[int, str] | None = None
        """The partial answer that the task last ended with, and its number of steps then."""
        self.flaws: list[str] = []
        """Of the replies discarded since the last step."""
        self.overruns = 0
        """Replies that used their whole output limit before they had said anything."""
        self.tool_faults = 0
        self.parts: list[str] | None = None
        """Those still to come, once the task has been split."""
        self.outage: tuple[int, float] | None = None
        """How often in a row it has been deferred for want of a model, and its deadline."""
        self.parked: ev.Parked | None = None
        self.hurried = False
        """A slow route has failed this step."""
        self.subagents: dict[str, ev.Delegated] = {}
        self.goals: GoalsSet | None = None
        self.evaluations: list[Evaluated] = []
        """Since a person last resumed the task."""
        self.calibrations: list[Calibrated] = []
        self.climb = Climb()
        self._outset: dict[str, Any] = {}
        """The conversation before this turn's first step."""

    @property
    def opening(self) -> Opening:
        return self.first or Opening(self.request, self.plan, None, self.goals)

    @property
    def most_nanousd(self) -> int:
        """What the task may cost in all, if its budget grows as far as it can."""
        return max(self.ceiling_nanousd or 0, self.budget_nanousd)

    @property
    def workspace_id(self) -> str:
        """Names the private folder, which a thread's turns and their subagents share."""
        return self.plan.delegation.root_id if self.plan.delegation else next(iter(self.turns), self.id)

    @property
    def may_ask(self) -> bool:
        """Nobody would answer a batch's rows one by one."""
        return self.plan.delegation.may_ask if self.plan.delegation else self.request.batch is None

    @property
    def steps_taken(self) -> int:
        """With those of rungs that were undone."""
        return self.climb.undone_steps + len(self.steps)

    @property
    def steps_left(self) -> int:
        return self.max_steps - self.steps_taken

    @property
    def earlier_steps(self) -> list[Step]:
        """Those of the thread's earlier turns."""
        return self.all_steps[: len(self.all_steps) - len(self.steps)]

    @property
    def watched(self) -> list[Step]:
        return self.steps[self.watched_from :]

    @property
    def last_words(self) -> str:
        """The last reply, with the earlier ones that it continues after an output limit."""
        start = len(self.steps) - 1
        while (
            start > 0
            and self.steps[start - 1].stop == "length"
            and not self.steps[start - 1].message.tool_calls
        ):
            start -= 1
        return "".join(step.message.text for step in self.steps[start:]).strip()

    def key_of(self, call: ToolCall) -> str:
        """The idempotency key of one of the last step's calls."""
        return f"{self.id}-{self.steps_taken}-{self.steps[-1].message.tool_calls.index(call) + 1}"

    def apply(self, event: ev.JournalEvent) -> None:
        match event:
            case ev.TurnBegan():
                self._next_turn(event.task_id)
            case ev.Submitted():
                self.request = event.request
                self.allowed_models = event.models
                self.origin = event.origin
                self.files[self.id] = event.request.files
            case ev.Planned():
                self._begin(event)
            case ev.Routed():
                self.route = event
                self.routes.append(event)
                if event.ladder:
                    self.climb = replace(self.climb, rungs=event.ladder)
            case RungFailed():
                self._fail_rung(event)
            case Climbed():
                self._climb(event)
            case ev.Raised():
                self.budget_nanousd = event.budget_nanousd
                self.ceiling_nanousd = event.ceiling_nanousd or self.ceiling_nanousd
                self.max_steps = event.max_steps or self.max_steps
            case ev.Briefed():
                self._brief(event)
            case ev.Compacted():
                self._compact(event)
            case ev.ImagesLimited():
                self._limit_images(event)
            case ev.Delegated():
                self.subagents[event.task_id] = event
            case GoalsSet():
                self.goals = event
            case Evaluated():
                self.evaluations.append(event)
            case Baseline():
                self.baselines[event.command] = event
            case Calibrated():
                self.calibrations.append(event)
            case ev.SegmentOpened():
                self._open_segment(event)
            case ev.Replied():
                self._add_reply(event)
            case ev.ToolStarted():
                self._start_write(event)
            case ev.ToolFinished():
                self._add_result(event)
            case ev.Asked():
                self.asked, self.resumed = event, None
                self.questions += 1
            case ev.Answered():
                self.answers[event.key] = event
                self._add_human_message(event.message)
            case ev.Responded():
                self.responses[event.key] = event.text
                self.said.append((len(self.all_steps), event.text))
            case ev.Discarded():
                self.flaws.append(event.flaw)
                self.degraded += 1
                self.overruns += event.flaw == ev.OUT_OF_ROOM
            case ev.Split():
                self.parts = [*event.parts]
            case ev.Woken() if not self.parked:
                self.route = None
            case ev.Parked():
                self.parked = event
            case ev.Unparked():
                self.parked, self.hurried = None, event.hurry
            case ev.Nudged():
                if event.about == "checks":
                    # Repaired answers are alike, and their number is bounded.
                    self.watched_from = len(self.steps)
                if event.about == "part" and self.parts:
                    del self.parts[0]
                self.told.append((len(self.all_steps), event))
                self._add_message(event.text)
            case ev.Noticed():
                self.notices.add(event.text)
            case ev.Ended():
                if event.status == "cancelled":
                    self.asked = self.resumed = None  # Taking it up again is no answer, so it asks again.
                if event.status == "failed" and self.image_limits:
                    self.image_limits = {}  # Sending fewer did not help, so they may not have been the cause.
                    self._history_changed()
                if event.deadline is not None:
                    self.outage = ((self.outage[0] if self.outage else 0) + 1, event.deadline)
                if event.answer and event.status in ("stopped", "out_of_budget"):
                    self.closing = (len(self.steps), event.answer)
            case ev.Resumed():
                self._resume(event)

    def _next_turn(self, task_id: str) -> None:
        if self.turns:
            self.last_turns_route = self.routes[-1] if self.routes else None
            self._drop_pending("the turn ended first")
        self.id = task_id
        self.turns.append(task_id)

    def _drop_pending(self, why: str) -> None:
        for call in self.pending:
            began = call.id in self.steps[-1].started
            text = "Interrupted, and may have had its effect." if began else f"Not run: {why}."
            self._add_result(ev.ToolFinished(call.id, call.name, text, "refused"))

    def _fail_rung(self, event: RungFailed) -> None:
        self.climb = replace(self.climb, rungs=event.above, failed=(*self.climb.failed, event), is_due=True)
        self._drop_pending("another model took over")
        if self.steps:
            self.steps[-1].reviewed = True

    def _climb(self, event: Climbed) -> None:
        self.climb = replace(self.climb, is_due=False, from_step=self.steps_taken)
        if event.clean:
            said = self.said[len(self._outset["said"]) :]
            vars(self).update((name, copy(value)) for name, value in self._outset.items())
            self.climb = replace(self.climb, undone_steps=self.steps_taken)
            self.steps, self.subagents, self.calibrations, self.parts, self.closing = [], {}, [], None, None
            for _, text in said:
                self._add_human_message(text)
        else:
            self._outset = {}
        self.route, self.segment, self.evaluations, self.flaws, self.overruns = None, None, [], [], 0
        self.segment_from, self.watched_from = len(self.all_steps), len(self.steps)
        self._history_changed()

    @property
    def can_start_clean(self) -> bool:
        return bool(self._outset)

    @property
    def later_notices(self) -> tuple[str, ...]:
        """Those that a clean start takes back."""
        return tuple(sorted(self.notices - self._outset["notices"]))

    def _add_reply(self, event: ev.Replied) -> None:
        self.flaws, self.outage, self.hurried = [], None, False
        self.steps.append(
            Step(
                unwrapped(event.message),
                event.stop,
                refined=event.refined,
                duplicates=event.duplicates,
                model=self.segment.model if self.segment else None,
                usage=event.usage,
                at=event.at,
                position=len(self.history) + self._dropped,
            )
        )
        self.all_steps.append(self.steps[-1])
        self.call_ids.update(call.id for call in event.message.tool_calls)
        # Providers refuse a history that holds an empty turn.
        if event.message.text.strip() or event.message.tool_calls:
            self.anchor = Anchor(event.usage, len(self.history))
            self.history.append(event.message)

    def _start_write(self, event: ev.ToolStarted) -> None:
        step, call_id = self.steps[-1], event.call_id
        if not event.withdrawn:
            (step.restarted if call_id in step.started else step.started).add(call_id)
            step.starts[call_id] += 1
            self.asked = self.resumed = None
        elif call_id not in step.restarted:
            step.started.discard(call_id)

    def _add_result(self, event: ev.ToolFinished) -> None:
        self.closing = None
        step = self.steps[-1]
        was_asked = self.asked is not None and self.asked.call_id == event.call_id
        if event.call_id in step.started and (event.in_doubt or event.status in ("broken", "refused")):
            self.doubtful += (call for call in step.pending if call.id == event.call_id)
        step.results[event.call_id] = event
        self.known_files |= event.files
        self._show(event.shows, len(self.all_steps))
        self.skills |= {
            key: (len(self.all_steps), event.content) for key in event.shows if key.startswith("skill:")
        }
        self.tool_faults += event.status == "broken"
        if was_asked:
            self.asked = self.resumed = None
        if len(step.results) == len(step.message.tool_calls):
            # In the order asked for, whatever the order in which they finished.
            for result in (step.results[call.id] for call in step.message.tool_calls):
                text = result.shown or result.content
                self.history.append(ToolResult(result.call_id, text, result.status != "ok", result.images))
                self.images += len(result.images)
            self.history += map(UserMessage, self._unsent)
            self._unsent.clear()

    def _brief(self, event: ev.Briefed) -> None:
        resumed, self.unbriefed = self.unbriefed, None
        if self.brief is None:
            self.brief = event
            self.images += len(self.request.images)
            if self.first is None:
                self.first = Opening(self.request, self.plan, event, self.goals)
            else:
                self.history.append(UserMessage(event.message, self.request.images))
                self.said.append((len(self.all_steps), self.request.prompt))
                self.told.append((len(self.all_steps), replace(event, tools="", context="")))
            self._show(event.shows, len(self.all_steps))
            if self.plan.has_evidence:
                self._outset = {name: copy(getattr(self, name)) for name in _CONVERSATION}
        elif text := "\n\n".join(filter(None, (event.skill, event.tools, event.context))):
            if resumed and resumed.message and self.history[-1:] == [UserMessage(resumed.message)]:
                self.history[-1] = UserMessage(f"{resumed.message}\n\n{text}")
            else:
                self.history.append(UserMessage(text))
            self.told.append((len(self.all_steps), event))
            self._show(event.shows, max(1, len(self.all_steps)))

    def _resume(self, event: ev.Resumed) -> None:
        self.route, self.flaws, self.outage = None, [], None
        if self.resumed is None or event.happened is not None:
            self.resumed = event
        if self.steps:
            step = self.steps[-1]
            step.resumed = True
            if self.asked and self.asked.question == "unknown_outcome" and event.happened is not None:
                step.restarted.discard(self.asked.call_id)
                (step.started.add if event.happened else step.started.discard)(self.asked.call_id)
        self.watched_from = max(0, len(self.steps) - 1)
        if event.max_steps is not None:
            self.max_steps, self.steps_stated = event.max_steps, True
        if event.budget_nanousd is not None:
            self.budget_nanousd, self.ceiling_nanousd = event.budget_nanousd, None
        self.unbriefed, self.evaluations = event, []
        self.resumes += 1
        self._add_human_message(event.message)
