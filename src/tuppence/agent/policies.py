"""Running one table of policies from hooks.py, each in its configured mode."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

from tuppence.agent.running_task import RunningTask
from tuppence.config.modes import applies
from tuppence.store.writes import writes_since_approval
from tuppence.task.context import WithTools
from tuppence.task.situation import Intent, Situation
from tuppence.task.verdicts import Ask, Halt, Nudge, Refuse

Verdict = TypeVar("Verdict", bound=Ask | Halt | Nudge | Refuse)


def consult(
    task: RunningTask, place: Mapping[str, Callable[..., Verdict | None]], *more: object
) -> Iterator[Verdict]:
    """The verdicts to apply. Every one is journalled, those of a policy in shadow mode too."""
    situation = Situation(
        task.state,
        task.config,
        task.overrides,
        task.level,
        task.polling,
        time.time(),
        partial(_outside_writes, task),
    )
    for name, policy in place.items():
        verdict = None if task.config.mode(name) == "off" else policy(situation, *more)
        if verdict and applies(task, name, verdict.reason, stops=isinstance(verdict, Halt)):
            yield verdict


def _outside_writes(task: WithTools, intent: Intent) -> int:
    if not task.catalogue.registry.writes_outside(intent.tool):
        return 0
    return 1 + writes_since_approval(task.db, task.state.id, intent.key)
