"""Limits what one outage can make the ledger presume. A restart forgets only who is in doubt."""

import sqlite3
import time
from collections import defaultdict
from dataclasses import dataclass

from tuppence.core.holds import Blocked, Doubted, HoldRequest, Settlement
from tuppence.store.alerts import alert

RISK_SHARE = 0.09
"""Of the day's cap, for the calls that could go unanswered together. With their probes that stays under a tenth."""
SPACING_S = 0.3
"""A provider that is failing at once says so within this time. Calls that are older hold no other back."""
LOSSES = 2
"""After so many unanswered calls in a row, one is sent at a time: a real one while it is small, and else a probe."""
FIRST_WAIT_S, MAX_WAIT_S = 0.25, 300
"""Between probes, doubling. Each that goes unanswered is presumed spent too."""

_OPEN = """
SELECT attempts.model, hold, role, held_at, tasks.batch IS NOT NULL AS in_batch
FROM attempts INDEXED BY attempts_held JOIN tasks ON tasks.id = task_id WHERE state = 'held' AND hold > 0
"""


@dataclass(slots=True)
class _Doubt:
    """A model's unanswered calls since it last answered."""

    losses: int = 0
    nanousd: int = 0
    failed_at: float = 0
    wait_s: float = 0
    probe_at: float = 0
    """By the monotonic clock."""


class Exposure:
    def __init__(self, db: sqlite3.Connection, daily_nanousd: int) -> None:
        self._db = db
        self._risk_nanousd = daily_nanousd * RISK_SHARE
        self._providers: dict[str, str] = {}
        """By model."""
        self._doubts: dict[str, _Doubt] = {}
        self._answered_at: defaultdict[str, float] = defaultdict(float)

    def objection(
        self, request: HoldRequest, nanousd: int, held_nanousd: int, in_batch: bool, now: float
    ) -> Doubted | Blocked | None:
        """To a hold of `nanousd`, where `held_nanousd` is held for the day already."""
        if not (request.provider and nanousd):
            return None
        self._providers[request.model] = request.provider
        lost, doubt = self._lost_nanousd(request), self._doubts.get(request.model)
        is_probe, is_risky = request.role == "probe", lost > 0 and lost + nanousd > self._risk_nanousd
        if is_probe or is_risky or (doubt and doubt.losses >= LOSSES):
            wait_s = self._wait_s(request.model, now)
            return Doubted(wait_s) if wait_s or (is_risky and not is_probe) else None
        if lost + held_nanousd + nanousd <= self._risk_nanousd:
            return None
        at_risk = sum(
            each["hold"]
            for each in self._db.execute(_OPEN)
            if self._providers.get(each["model"]) == request.provider
            and each["in_batch"] == in_batch
            # A batch is in no hurry, so its calls count until they end. Otherwise none waits for a far larger one.
            and (in_batch or (now - each["held_at"] < SPACING_S and each["hold"] < 2 * nanousd))
        )
        if not at_risk or lost + at_risk + nanousd <= self._risk_nanousd:
            return None
        queue = f"{request.provider} {'batch' if in_batch else nanousd.bit_length()}"
        return Blocked(False, queue, recheck_s=None if in_batch else SPACING_S / 4)

    def note(self, attempt: sqlite3.Row, settlement: Settlement, cost_nanousd: int, now: float) -> None:
        model = attempt["model"]
        if settlement.unanswered:
            doubt = self._doubts.setdefault(model, _Doubt())
            doubt.losses += 1
            doubt.nanousd += cost_nanousd
            # Calls that were in flight together met one fault.
            if attempt["held_at"] >= doubt.failed_at:
                doubt.failed_at, doubt.probe_at = now, time.monotonic() + doubt.wait_s
                doubt.wait_s = min(MAX_WAIT_S, 2 * max(doubt.wait_s, FIRST_WAIT_S))
            if doubt.losses == LOSSES:
                message = f"{model} is leaving calls unanswered, so it gets one small call at a time"
                alert(self._db, "breaker", message, now)
        elif settlement.outcome == "settled" or attempt["role"] == "probe":
            # A slow answer from before the fault says nothing of the present.
            self._answered_at[model] = max(self._answered_at[model], attempt["held_at"])
            if model in self._doubts and attempt["held_at"] >= self._doubts[model].failed_at:
                del self._doubts[model]

    def forget(self) -> None:
        self._doubts.clear()

    def _lost_nanousd(self, request: HoldRequest) -> int:
        """At the provider, since this model last answered. Its other models may share the fault."""
        return sum(
            doubt.nanousd
            for model, doubt in self._doubts.items()
            if self._providers.get(model) == request.provider
            and doubt.failed_at > self._answered_at[request.model]
        )

    def _wait_s(self, model: str, now: float) -> float:
        """For the end of the call that is trying the model, or of the pause after the last."""
        doubt = self._doubts.get(model)
        for each in self._db.execute(_OPEN).fetchall():
            is_trying = each["role"] == "probe" or (doubt and each["held_at"] >= doubt.failed_at)
            if each["model"] == model and is_trying:
                return float(max(FIRST_WAIT_S / 2, (now - each["held_at"]) / 2))
        return max(0, doubt.probe_at - time.monotonic()) if doubt else 0
