"""Plays one recorded run through Tuppence's own task state, prompt layout, result policy and compaction."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeAlias

from tuppence.config.schema import Config
from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Usage
from tuppence.core.journal import events as ev
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import CALL_DEFERRED, AssistantMessage, ToolCall
from tuppence.core.money import to_nanousd
from tuppence.core.requests import TaskRequest
from tuppence.features.compaction.gauge import HistorySize
from tuppence.features.compaction.policy import UpcomingRequest, compacted, due
from tuppence.features.compaction.results import Recipient, presented
from tuppence.features.compaction.snapshot import gather, write
from tuppence.gateway import bounds
from tuppence.providers.fields import arguments_object
from tuppence.replay.reader import NOT_RECORDED, Recording, Turn, status_of
from tuppence.task.limits import BACKSTOP_STEPS, TASKS_A_DAY
from tuppence.task.prompt import layout
from tuppence.task.prompt.layers import Layers, system_prompt
from tuppence.task.prompt.reveal import Shown, headed, reveal_tools
from tuppence.tools.agent_tools import TOOL_SEARCH
from tuppence.tools.toolset import Toolset

Send: TypeAlias = Callable[[Prompt], Usage]


@dataclass(frozen=True, slots=True)
class ReplaySetup:
    """The config, model and tools with which a run is replayed."""

    config: Config
    model: Model
    toolset: Toolset
    likely_tools: list[str]
    """The deferred tools that match the run's request best."""
    now: datetime


class Player:
    def __init__(self, recording: Recording, setup: ReplaySetup, send: Send) -> None:
        config, toolset = setup.config, setup.toolset
        self._recording, self._setup, self._send = recording, setup, send
        self._recipient, self._gauge = Recipient(setup.model.context_tokens, toolset), HistorySize()
        self.compactions = self.searches = 0
        stacked = system_prompt(Layers(recording.system, toolset), config.prompt, setup.model.context_tokens)
        self.system = stacked.system

        most = to_nanousd(config.budget.daily_usd) // TASKS_A_DAY
        plan = ev.Planned("general", BACKSTOP_STEPS, most, not toolset.tools, bool(toolset.tools), "")
        limits = layout.limits_line(None, most) if toolset.tools else ""
        tools = reveal_tools(setup.likely_tools, toolset, (), config.prompt.schema_chars)
        context = layout.context_block(stacked.context, setup.now, limits)
        brief = ev.Briefed(tools=headed(tools), context=context, shows=tools.keys)
        request = TaskRequest.model_construct(prompt=recording.request)
        self.state = TaskState(recording.id, (ev.Submitted(request), plan, brief))
        self._opening = layout.opening(request, (), brief)

    def play(self) -> Iterator[tuple[Turn, Prompt]]:
        """Each turn with the request that it answered, once its results are in the state."""
        for turn in self._recording.turns:
            prompt = self._request()
            # The model would not know a deferred tool's arguments, so it is charged a step to look them up.
            if (schemas := self._schemas(turn.message)).keys:
                self._search(prompt, schemas)
                prompt = self._request(may_compact=False)
            self._reply(
                prompt,
                replace(
                    turn.message, tool_calls=tuple(map(self._wrapped_if_deferred, turn.message.tool_calls))
                ),
            )
            for call in self.state.pending:
                self._finish(call, turn.results.get(call.id, NOT_RECORDED))
            yield turn, prompt
            for text in turn.said:
                self.state.apply(ev.Resumed(message=text))

    def _request(self, may_compact: bool = True) -> Prompt:
        state, setup = self.state, self._setup
        if may_compact and setup.config.mode("compaction") == "on":
            self._compact()
        return layout.lay_out(self.system, self._opening, state.history, setup.toolset.specs)

    def _compact(self) -> None:
        setup, config = self._setup, self._setup.config.compaction
        fixed = Prompt(self.system, (self._opening,), setup.toolset.specs)
        now = UpcomingRequest(
            *(self.state, self._gauge, config, setup.model, self._recipient),
            lambda: bounds.measure(fixed, setup.model).estimate,
            continues=True,
            now=setup.now.timestamp(),
        )
        if cut := due(now):
            material = gather(self.state, cut.steps, cut.room, self._recipient)
            if event := compacted(now, cut, material, write(material, config)):
                self.state.apply(event)
                self.compactions += 1

    def _reply(self, prompt: Prompt, message: AssistantMessage) -> None:
        state, usage = self.state, self._send(prompt)
        if state.segment is None or not state.segment.fingerprint:
            state.apply(ev.SegmentOpened(self._setup.model.name, "replay", ""))
        state.apply(ev.Replied(message, "end", usage, at=self._setup.now.timestamp()))

    def _finish(self, call: ToolCall, content: str) -> None:
        """A recording does not say which tools only read, so each counts as a write, as it would here by default."""
        self.state.apply(ev.ToolStarted(call.id, call.name, ""))
        result = ev.ToolFinished(
            call.id, call.name, content if content.strip() else "(no output)", status_of(content)
        )
        self.state.apply(presented(self.state, call, result, self._recipient, self._setup.config)[0])

    def _schemas(self, message: AssistantMessage) -> Shown:
        names = (call.name for call in message.tool_calls)
        return reveal_tools(
            names, self._setup.toolset, self.state.visible, self._setup.config.prompt.schema_chars
        )

    def _search(self, prompt: Prompt, schemas: Shown) -> None:
        self.searches += 1
        query = " ".join(key.removeprefix("tool:") for key in schemas.keys)
        call = ToolCall(f"s{self.searches}", TOOL_SEARCH.spec.name, json.dumps({"query": query}))
        self._reply(prompt, AssistantMessage("", (call,)))
        self.state.apply(ev.ToolFinished(call.id, call.name, schemas.text, "ok", shows=schemas.keys))

    def _wrapped_if_deferred(self, call: ToolCall) -> ToolCall:
        if call.name not in self._setup.toolset.deferred:
            return call
        wrapper = {"name": call.name, "arguments": arguments_object(call.arguments) or call.arguments}
        return ToolCall(call.id, CALL_DEFERRED, json.dumps(wrapper, ensure_ascii=False))
