"""Checks a local model's tool step, and has it try again. Tries cost nothing, and only the last is a step."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

from tuppence.core.calls import Failure, Reply, Sampling
from tuppence.core.journal.events import Decided
from tuppence.core.messages import AssistantMessage, Json, UserMessage, unwrapped
from tuppence.core.text import shorten
from tuppence.features.local_steps.answers import faults_in_answer, is_garbled
from tuppence.features.local_steps.calls import faults_in_calls, invents_an_argument, without_premature_writes
from tuppence.features.local_steps.step import Doubt, Fault, LocalStep
from tuppence.local.text_calls import calls_in, in_model_format
from tuppence.providers.fields import arguments_object
from tuppence.task.context import WithModels, WithTools
from tuppence.task.model_request import ModelRequest, helper_request
from tuppence.task.profiles import is_local

MAX_TRIES = 4
REQUEST_CHARS = 4000
REASON_CHARS = 300
VERDICT_TOKENS = 256
CHECKER = "You check facts."
GARBLED = "leaked_call"


class RepairContext(WithTools, WithModels, Protocol):
    pass


async def repair_step(task: RepairContext, request: ModelRequest, reply: Reply) -> Reply | str:
    """The reply to go on with, or the name of a flaw for which there is none."""
    if not request.prompt.tools or not is_local(task, request.model) or request.model.is_floor:
        return reply
    repairer = _Repairer(task, request)
    reply = repairer.as_calls(reply)
    while task.config.refine.enabled and reply.stop == "end" and (fault := await repairer.next_fault(reply)):
        task.record(
            Decided("tool_step", shorten(task.scrub(f"tried again, as {fault.reason}"), REASON_CHARS))
        )
        reply = await repairer.try_again(fault) or reply
    return (
        GARBLED if not reply.message.tool_calls and is_garbled(reply.message.text, repairer.step) else reply
    )


class _Repairer:
    def __init__(self, task: RepairContext, request: ModelRequest) -> None:
        self._task, self._request = task, request
        self._tried: set[tuple[str, str]] = set()
        self._verdicts: dict[str, object] = {}
        state, toolset = task.state, task.toolset(request.model)
        shown = (block.get("content") for step in state.all_steps for block in step.message.native)
        self._sample = next((text for text in shown if isinstance(text, str)), "")
        told = (message.text for message in request.prompt.messages if isinstance(message, UserMessage))
        earlier = len(state.all_steps) - len(state.steps)
        self.step = LocalStep(
            request=state.request.prompt[:REQUEST_CHARS],
            given="\n".join((request.prompt.system, *told)),
            amended=any(steps > earlier for steps, _ in state.said),
            steps=state.steps,
            tools=toolset.tools,
            offered=toolset.resident,
            actions=task.config.evaluator.actions,
            exists=partial(
                _exists, state.request.workspace or task.settings.home.workspace(state.workspace_id)
            ),
        )

    def as_calls(self, reply: Reply) -> Reply:
        """A call's text is dropped where it can be: shown beside the call, it teaches the model to write each twice."""
        message = reply.message
        if written := calls_in(message.text, self.step.tools):
            if not message.tool_calls and in_model_format(written, message.text):
                self._sample = message.text
            message = AssistantMessage("", message.tool_calls or tuple(dict.fromkeys(written)))
        message = replace(message, tool_calls=without_premature_writes(message.tool_calls, self.step))
        is_chat = (endpoint := self._request.model.endpoint) is None or endpoint.api == "openai-chat"
        if written and is_chat and (text := in_model_format(message.tool_calls, self._sample)):
            message = replace(message, native=({"content": text},))
        return replace(reply, message=message)

    async def next_fault(self, reply: Reply) -> Fault | None:
        """Each fault gets one more try."""
        if len(self._tried) >= MAX_TRIES:
            return None
        calls = unwrapped(reply.message).tool_calls
        for found in (
            faults_in_calls(calls, self.step) if calls else faults_in_answer(reply.message.text, self.step)
        ):
            fault = found if isinstance(found, Fault) else found.fault
            if (key := (fault.kind, fault.reason)) in self._tried:
                continue
            if isinstance(found, Fault) or await self._is_confirmed(found):
                self._tried.add(key)
                return fault
        return None

    async def _is_confirmed(self, doubt: Doubt) -> bool:
        if doubt.question not in self._verdicts:
            request = helper_request("helper", self._request.model, CHECKER, doubt.question, VERDICT_TOKENS)
            said = await self._ask(request, doubt.schema)
            self._verdicts[doubt.question] = said and arguments_object(said.message.text).get("verdict")
        return self._verdicts[doubt.question] == doubt.verdict

    async def try_again(self, fault: Fault) -> Reply | None:
        """The draft is not shown, since a small model copies it."""
        prompt = self._request.prompt
        request = replace(
            self._request, prompt=replace(prompt, messages=(*prompt.messages, UserMessage(fault.advice)))
        )
        if (again := await self._ask(request, fault.schema)) is None:
            return None
        if isinstance(answer := arguments_object(again.message.text).get("answer"), str):
            return replace(again, message=AssistantMessage(answer))
        again = self.as_calls(again)
        return None if invents_an_argument(fault, again.message.tool_calls, self.step) else again

    async def _ask(self, request: ModelRequest, schema: Json) -> Reply | None:
        """Not every server can constrain a reply."""
        outcome = await self._task.call_model(replace(request, sampling=Sampling(schema=schema)))
        if isinstance(outcome, Failure) and outcome.cause == "bad_request":
            outcome = await self._task.call_model(request)
        return outcome if isinstance(outcome, Reply) and outcome.stop == "end" else None


def _exists(workspace: str | Path, name: str) -> bool:
    return os.path.isfile(Path(workspace, name))  # noqa: PTH113 - it takes a name that no file can have for no file
