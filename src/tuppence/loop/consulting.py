"""Asking the policies of one place, each in its configured mode."""

import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TypeVar

from tuppence.core.events import Decided
from tuppence.loop.run import Run
from tuppence.policies.polling import Polling
from tuppence.policies.situation import Intent, Situation
from tuppence.policies.verdicts import Ask, Halt, Nudge, Refuse
from tuppence.store.writes import writes_since_approval

Verdict = TypeVar("Verdict", bound=Ask | Halt | Nudge | Refuse)


def consult(run: Run, place: Mapping[str, Callable[..., Verdict | None]], *more: object) -> Iterator[Verdict]:
    """The verdicts to apply. Every one is journalled, those of a policy in shadow mode too."""
    situation = Situation(
        run.state,
        run.config,
        run.overrides,
        run.level,
        polling_of(run),
        time.time(),
        partial(_outside_writes, run),
    )
    for name, policy in place.items():
        mode = run.config.mode(name)
        if mode != "off" and (verdict := policy(situation, *more)):
            run.record(Decided(name, verdict.reason, applied=mode == "on", stops=isinstance(verdict, Halt)))
            if mode == "on":
                yield verdict


def polling_of(run: Run) -> Polling:
    return Polling(run.stock.registry.polling, run.config.tools.polling)


def _outside_writes(run: Run, intent: Intent) -> int:
    if not run.stock.registry.writes_outside(intent.tool):
        return 0
    return 1 + writes_since_approval(run.services.db, run.state.id, intent.key)
