"""Moves a task up its ladder, and records how each rung fared.

A move has two entries in the journal, with the undoing between them. A crash there only has the undoing tried again.
"""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Usage
from tuppence.core.journal.events import Decided, Ended, Nudged
from tuppence.core.journal.ladder import Climbed, RungFailed
from tuppence.core.journal.state import TaskState
from tuppence.core.money import show_nanousd
from tuppence.core.text import count, shorten
from tuppence.features.routing import escalation
from tuppence.features.routing.history.rungs import KeepPasses
from tuppence.features.routing.hooks import RoutingContext, left_for, move_up_once, route_request, spent_by
from tuppence.features.routing.ladder import limits
from tuppence.features.routing.ladder.clean_start import was_denied, why_keep_history
from tuppence.features.routing.route import is_held, on_rungs, open_rungs
from tuppence.files.hooks import roll_back
from tuppence.files.kept import kept_folder
from tuppence.gateway.bounds import estimate_tokens
from tuppence.store.changes import Change
from tuppence.store.named_values import surge_ends_at
from tuppence.task.context import WithLedger
from tuppence.task.evidence.calls import ends
from tuppence.task.progress import why_it_gave_up
from tuppence.task.verdicts import Halt

NOTE_CHARS = 1200
REASON_CHARS = 300
REPLY_TOKENS = 1000
"""A rung is not begun unless the money left would pay for reading the prompt twice and writing this much."""


@dataclass(frozen=True, slots=True)
class _Failure:
    reason: str
    keeps_history: str | None = None
    is_lost: bool = False
    """More effort would not help this model."""


def move_up(task: RoutingContext, outcome: Ended | Halt) -> bool:
    """Whether a stronger rung goes on with a task that would otherwise end like this."""
    state = task.state
    if not (state.routes and state.routes[-1].ladder):
        return isinstance(outcome, Ended) and _move_without_ladder(task, outcome)
    return (
        not state.climb.is_due
        and (failure := _failure_in(state, outcome)) is not None
        and _leave(task, failure)
    )


async def climb_if_due(task: RoutingContext) -> Halt | None:
    """Asked before every step, so it must return at once when there is nothing to do."""
    state = task.state
    if state.climb.rungs[1:] and not state.climb.is_due and (failure := _getting_nowhere(task)):
        _leave(task, failure)
    if state.climb.is_due:
        await _climb(task, state.climb.failed[-1])
    if (
        state.climb.rungs
        and is_held(rung := state.climb.rungs[0], task.overrides)
        and not task.overrides.tier
    ):
        reason = f"paid calls are coming at an unusual rate, so {rung.name} waits until that has passed"
        return Halt("deferred", reason, surge_ends_at(task.db))
    return None


def passes_of(task: WithLedger, ended: Ended) -> list[Change[object]]:
    """A rung that gave up or got lost has failed only if a later one showed that the task could be done."""
    state, is_done = task.state, ended.status == "done"
    if not state.climb.rungs or (is_done and not any(each.evidence for each in ended.checked)):
        return []
    below = (False if each.model and (each.refuted or is_done) else None for each in state.climb.failed)
    is_known = is_done or (ended.status in ("needs_human", "stopped") and _is_refuted(state))
    last = is_done if is_known and _sole_model(state) and not state.resumes else None
    return [KeepPasses(state.id, (*below, last))]


def _move_without_ladder(task: RoutingContext, ended: Ended) -> bool:
    state = task.state
    advice = state.evaluations[-1].advice if ended.status == "needs_human" and state.evaluations else ""
    if not (
        advice and state.steps_left > 0 and move_up_once(task, shorten(ended.reason or "", REASON_CHARS))
    ):
        return False
    task.record(Nudged(advice, "checks"))
    return True


def _failure_in(state: TaskState, outcome: Ended | Halt) -> _Failure | None:
    """None for an end that another model would meet too, or that is no failure."""
    reason = outcome.reason or ""
    if isinstance(outcome, Ended):
        return _failed_check(state, outcome)
    if _is_blocked(state):
        return None
    if outcome.status == "needs_human":
        gave_up = any(step.stop != "refusal" and why_it_gave_up(step) == reason for step in state.steps[-1:])
        return _Failure(reason) if gave_up else None
    if outcome.status != "stopped":
        return None
    is_out_of_steps = state.steps_stated and state.steps_left <= 0
    return _out_of_steps(state, reason) if is_out_of_steps else _Failure(reason, is_lost=True)


def _failed_check(state: TaskState, ended: Ended) -> _Failure | None:
    if ended.status == "done":
        # A change to the tests may be part of the work, but not as the answer to their failing.
        has_failed = any(each.by == "verify" and each.by_evidence for each in state.evaluations)
        void = next((each for each in ended.checked if each.by == "verify" and not each.evidence), None)
        return _Failure(f"its verify command failed, and then {void.note}") if has_failed and void else None
    by = state.evaluations[-1].by
    if by in ("rules", "goals") and _is_blocked(state):
        return None
    return _Failure(ended.reason or "", "only a judge refused its work" if by == "judge" else None)


def _is_blocked(state: TaskState) -> bool:
    """By a broken tool or a person's no, which a stronger model would meet too."""
    results = next((step.results for step in reversed(state.steps) if step.results), {})
    return was_denied(state) or any(result.status == "broken" for result in results.values())


def _getting_nowhere(task: RoutingContext) -> _Failure | None:
    state = task.state
    if state.steps_taken == state.climb.from_step or not state.routes[-1].ladder:
        return None
    stalled = escalation.why_stalled(state, task.config, task.polling)
    if reason := stalled or limits.why_wandering(state, spent_by(task)):
        return _Failure(reason, is_lost=True)
    if limits.has_used_its_steps(state):
        kept = count(state.steps_left, "step")
        return _out_of_steps(state, f"it has not finished, and the last rung is to have the {kept} left")
    return None


def _out_of_steps(state: TaskState, reason: str) -> _Failure:
    """The next rung has no more steps than this one had, so it needs the work done so far."""
    return _Failure(reason, None if state.evaluations else "it ran out of steps, and failed no check", True)


def _leave(task: RoutingContext, failure: _Failure) -> bool:
    """Journal the decision, unless no rung above can take the task."""
    state, anew = task.state, limits.steps_anew(task.state)
    is_on = all(task.config.mode(policy) == "on" for policy in ("ladder", "escalation"))
    current, *above = state.climb.rungs
    if not (above and is_on and (anew or state.steps_left > 0)) or task.overrides.tier:
        return False
    keeps_history = failure.keeps_history or why_keep_history(task)
    tokens = _prompt_tokens(task, with_history=keeps_history is not None)
    left, reason = left_for(task), shorten(failure.reason, REASON_CHARS)
    above = [
        rung
        for rung in open_rungs(above, route_request(task, tokens), task.settings)
        if _first_call_nanousd(task.settings.models[rung.model], tokens) <= left
    ]
    if not above:
        if current not in (said := task.memo("stays", set[object])):
            why = f"only {show_nanousd(left)} is left, and no rung above {current.name} can take the task"
            task.record(Decided("ladder", f"{reason}, but {why}"))
            said.add(current)
        return False
    if failure.is_lost:
        above = [rung for rung in above if rung.model != current.model] or above
    if spent_by(task) >= limits.early_nanousd(state) or limits.has_used_its_steps(state):
        above = above[-1:]
    verdict = state.evaluations[-1] if state.evaluations else None
    note = verdict.advice if verdict and verdict.by == "verify" and verdict.advice else failure.reason
    if anew:
        task.record(anew)
    failed = RungFailed(reason, ends(note, NOTE_CHARS), tuple(above), _sole_model(state), _is_refuted(state))
    task.record(replace(failed, keeps_history=keeps_history))
    return True


async def _climb(task: RoutingContext, failed: RungFailed) -> None:
    await task.flush()
    if kept := failed.keeps_history or await roll_back(task):
        task.record(Climbed(False, f"the next rung goes on with the history, since {task.scrub(kept)}"))
        lead = "Another attempt got this far. Its changes stand, so repeat nothing that has taken effect."
    else:
        reason = "its changes were undone, and the next rung starts clean"
        if (folder := kept_folder(task.settings.home, task.state.id)).exists():
            reason += f"; what that removed or overwrote is kept in {folder}"
        task.record(Climbed(True, reason, task.state.later_notices))
        lead = "An earlier attempt at this task failed, and its changes were undone. Start afresh."
    task.record(Nudged(f"{lead} What went wrong:\n{failed.note}", "checks"))
    request = route_request(task, _prompt_tokens(task, with_history=True))
    # If the config has lost them meanwhile, the router is asked.
    if rungs := open_rungs(failed.above, request, task.settings):
        route = on_rungs(rungs, f"the rung below failed, so {rungs[0].name} is next", request, task.settings)
        task.record(replace(route, move="up"))
    await task.flush()


def _is_refuted(state: TaskState) -> bool:
    """An unmet goal does not count, since meeting it might have been no evidence."""
    return any(each.by_evidence and each.by in ("checks", "verify") for each in state.evaluations[-1:])


def _sole_model(state: TaskState) -> str | None:
    """Of the rung that the task is on, unless a stand-in or a forced tier took some of its steps."""
    steps, route = state.steps[state.climb.from_step - state.climb.undone_steps :], state.routes[-1]
    is_sole = route.ladder and all(step.model == route.models[0] for step in steps)
    return route.models[0] if is_sole else None


def _prompt_tokens(task: RoutingContext, with_history: bool) -> int:
    state = task.state
    if not state.steps:
        return estimate_tokens((task.opening(), *state.history))
    return escalation.context_tokens(state) if with_history else state.steps[0].usage.prompt


def _first_call_nanousd(model: Model, tokens: int) -> int:
    return model.price.rates(tokens, datetime.now(UTC)).cost_nanousd(Usage(2 * tokens, output=REPLY_TOKENS))
