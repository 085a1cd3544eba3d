"""A call to Task: starting a subagent or joining it, and passing its questions up and the answers down."""

import hashlib
import secrets
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from tuppence.core.errors import Conflict
from tuppence.core.journal.events import Asked, Delegated, Planned
from tuppence.core.journal.routing import Delegation
from tuppence.core.money import to_nanousd
from tuppence.core.requests import AnswerRequest, ApprovalRequest, ResumeRequest, TaskRequest
from tuppence.core.text import shorten
from tuppence.core.views import ACTIVE, Task
from tuppence.features.subagents.prompts import brief, report
from tuppence.ledger.service import LedgerService
from tuppence.store.journal import TITLE_CHARS, Journal
from tuppence.store.reader import Reader
from tuppence.store.writes import has_open_write
from tuppence.task.context import Context, WithLedger, WithTools
from tuppence.task.limits import BACKSTOP_STEPS
from tuppence.task.ports import SupervisorPort
from tuppence.task.result import Result, result_id
from tuppence.task.roles import helper_model
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Halt
from tuppence.tools.agent_tools import TASK

POLL_S = 30
DEFAULT_TYPE = "general"


class SubagentContext(WithTools, WithLedger, Protocol):
    ledger: LedgerService
    supervisor: SupervisorPort

    def check(self) -> None: ...

    def make_room(self, more_nanousd: int) -> None: ...


async def delegate(task: SubagentContext, intent: Intent) -> Result | Halt:
    state = task.state
    # From the call's key, so that a parent that is taken up again finds the same subagent.
    task_id = hashlib.sha256(intent.key.encode()).hexdigest()[:12]
    if task_id not in state.subagents:
        if refusal := _why_refused(task, intent):
            return Result(refusal, "refused")
        goal = shorten(intent.arguments["goal"], TITLE_CHARS)
        task.record(Delegated(intent.call_id, task_id, intent.arguments.get("type", DEFAULT_TYPE), goal))
        task.make_room(state.most_nanousd)  # A subagent's share is fixed when it starts.
    await task.tool_context(intent.key)  # The workspace that they share gets the attachments first.
    await task.flush()
    task.check()
    siblings = min(len(_calls_to_task(task)), task.config.subagents.max_parallel)
    share = task.config.subagents.budget_share / siblings
    await task.supervisor.delegate(task_id, _request(task, intent), _plan(task, intent), share)

    reader = Reader(task.db)
    await _pass_answer_down(task, reader.task(task_id))
    await _restore_open_question(task, reader.task(task_id))
    async with task.interruptible(idle=True):
        while reader.place(task_id)[0] in ACTIVE:
            await task.ledger.wait_while_active(task_id, POLL_S)
    child = reader.task(task_id)
    if halt := _halt_like_child(child, intent):
        return halt
    pointer = f'Recall(result="{result_id(state, intent.call_id)}")'
    theirs = Journal(task.db).subagent(task_id)
    short = report(child, theirs.steps if theirs else (), pointer)
    return Result(child.answer or short, "error" if child.status == "failed" else "ok", short, final=True)


def _calls_to_task(task: Context) -> list[str]:
    step = task.state.steps[-1]
    return [
        call.id for call in step.message.tool_calls if call.name == TASK and call.id not in step.duplicates
    ]


def _why_refused(task: Context, intent: Intent) -> str | None:
    config = task.config.subagents
    if _calls_to_task(task).index(intent.call_id) >= config.max_parallel:
        return f"Not run: at most {config.max_parallel} subagents may start in one step."
    if len(task.state.subagents) >= config.max_per_task:
        return f"Not run: this task has had its {config.max_per_task} subagents. Do the rest yourself."
    return None


def _request(task: Context, intent: Intent) -> TaskRequest:
    parent = task.state.request
    instructions = task.config.subagents.types[intent.arguments.get("type", DEFAULT_TYPE)].instructions
    return TaskRequest(
        prompt=brief(intent.arguments, instructions),
        profile=parent.profile,
        workspace=parent.workspace,
        wait_for_budget=parent.wait_for_budget,
    )


def _plan(task: Context, intent: Intent) -> Planned:
    """The ledger lowers the budget to the subagent's share of what its parent has left."""
    state, above = task.state, task.state.plan.delegation
    name = intent.arguments.get("type", DEFAULT_TYPE)
    agent = task.config.subagents.types[name]
    route = state.routes[-1]
    helper = helper_model(task.settings, with_tools=True) if agent.role == "helper" else None
    delegation = Delegation(
        type=name,
        parent_id=state.id,
        root_id=state.workspace_id,
        depth=above.depth + 1 if above else 1,
        read_only=agent.read_only or (above is not None and above.read_only),
        may_ask=state.may_ask,
        tier=route.tier,
        models=tuple(dict.fromkeys([helper.name, *route.models] if helper else route.models)),
    )
    asked_usd = intent.arguments.get("budget_usd")
    return replace(
        state.plan,
        max_steps=task.config.subagents.max_steps or BACKSTOP_STEPS,
        steps_stated=task.config.subagents.max_steps is not None,
        ceiling_nanousd=None,
        budget_nanousd=to_nanousd(asked_usd) if asked_usd else state.budget_nanousd,
        text_only=False,
        needs_tools=True,
        reason=f"a subagent of task {state.id}, of type {name}",
        delegation=delegation,
    )


async def _pass_answer_down(task: SubagentContext, child: Task) -> None:
    """The request id holds the question's number, so that an answer is never used for a second question."""
    state, supervisor = task.state, task.supervisor
    if child.question and (text := state.responses.get(child.question.id)):
        with suppress(Conflict):
            response = AnswerRequest(text=text, question_id=child.question.id)
            await supervisor.respond(child.id, response, child.question.id, True)
        return
    if child.question is None or state.asked is None or state.asked.key != child.question.id:
        return
    request_id = f"{state.id}-{state.questions}"
    with suppress(Conflict):  # A person has answered the subagent itself.
        if child.status == "waiting" and (answer := state.answers.get(child.question.id)):
            approval = ApprovalRequest(approval_id=child.question.id, message=answer.message)
            await supervisor.answer(child.id, answer.approved, approval, request_id)
        elif child.status == "needs_human" and state.resumed:
            resume = ResumeRequest(happened=state.resumed.happened, question_id=child.question.id)
            await supervisor.resume(child.id, resume, request_id)


async def _restore_open_question(task: SubagentContext, child: Task) -> None:
    """Cancelling a task cancels its subagents. Resuming it must not lose a question about one of their writes."""
    db = task.db
    if child.status == "cancelled" and task.state.steps[-1].resumed and has_open_write(db, child.id):
        with suppress(Conflict):
            await task.supervisor.resume(child.id, ResumeRequest(), secrets.token_hex(6))


def _halt_like_child(child: Task, intent: Intent) -> Halt | None:
    """A parent that went on without the subagent might repeat a write that it has begun."""
    reason = f"its subagent {child.id}: {child.reason}"
    wake_at = child.wakes_at.timestamp() if child.wakes_at else None
    if question := child.question:
        asked = Asked(question.type, question.id, intent.call_id, question.tool, question.arguments)
        return Halt(child.status, reason, wake_at, asked=asked)
    return Halt("deferred", reason, wake_at) if child.status == "deferred" else None
