"""Limits the money that one outage can make the ledger presume spent. A restart forgets which models are in doubt."""

import sqlite3
import time
from collections import defaultdict
from dataclasses import dataclass

from tuppence.core.holds import Blocked, Doubted, HoldRequest, Settlement
from tuppence.core.prices import PICO_PER_NANO
from tuppence.ledger.alerts import alert

RISK_SHARE = 0.09
"""The share of the day's cap for calls that could go unanswered together. With probes it stays under a tenth."""
SPACING_S = 0.3
"""A provider that fails fast does so within this time, so older calls do not delay new ones."""
BATCH_SPACING_S = 30
"""A batch is in no hurry, so it also waits for a failure that is slow to show."""
CROWD, CROWD_SHARE = 20, 0.5
"""More tasks at once than this wait as a batch does, but only beyond this share, since people may be waiting."""
MIN_RETRY_TOKENS = 2048
LOSSES = 2
"""After so many unanswered calls in a row, one is sent at a time: a real one while it is small, and else a probe."""
FIRST_WAIT_S, MAX_WAIT_S = 0.25, 300
"""Between probes, doubling. Each that goes unanswered is presumed spent too."""
MAX_BELIED_WAIT_S = 3600
"""The longest wait where probes are answered and real calls are not. Each try loses more, so waits grow faster."""
FORGET_S = 600
"""A doubt is dropped when no call has tested it for this long."""

_OPEN = """
SELECT attempts.model, hold, role, held_at, tasks.batch IS NOT NULL AS in_batch
FROM attempts INDEXED BY attempts_held JOIN tasks ON tasks.id = task_id
WHERE state = 'held' AND NOT parked AND hold > 0
"""
_CROWD = "SELECT 1 FROM tasks WHERE status IN ('queued', 'running') AND batch IS NULL LIMIT 1 OFFSET ?"


@dataclass(slots=True)
class _Doubt:
    """A model's unanswered calls since it last answered."""

    losses: int = 0
    nanousd: int = 0
    failed_at: float = 0
    wait_s: float = 0
    probe_at: float = 0
    """By the monotonic clock."""
    is_probed: bool = False
    """A probe has been answered since the last loss, which admits one real call."""


class Exposure:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.risk_nanousd = 0.0
        self._providers: dict[str, str] = {}
        """By model."""
        self._doubts: dict[str, _Doubt] = {}
        self._answered_at: defaultdict[str, float] = defaultdict(float)

    def output_limit(self, request: HoldRequest) -> int:
        """After an unanswered call, the next one's output may risk at most half of what is left of RISK_SHARE."""
        self._doubts = {m: d for m, d in self._doubts.items() if time.monotonic() < d.probe_at + FORGET_S}
        if not (request.output_rate and (lost := self._lost_nanousd(request))):
            return request.max_output_tokens
        tokens = int((self.risk_nanousd - lost) / 2 * PICO_PER_NANO / request.output_rate)
        return min(request.max_output_tokens, max(tokens, MIN_RETRY_TOKENS, request.min_output_tokens))

    def objection(
        self, request: HoldRequest, nanousd: int, held_nanousd: int, in_batch: bool, now: float
    ) -> Doubted | Blocked | None:
        """Why a hold of `nanousd` must wait, if it must. `held_nanousd` is already held for the day."""
        if not (request.provider and nanousd):
            return None
        self._providers[request.model] = request.provider
        lost, doubt = self._lost_nanousd(request), self._doubts.get(request.model)
        is_probe, is_risky = request.role == "probe", lost > 0 and lost + nanousd > self.risk_nanousd
        if is_probe or is_risky or (doubt and doubt.losses >= LOSSES):
            wait_s = self._wait_s(request.model, now)
            needs_probe = is_risky and not is_probe and not (doubt and doubt.is_probed)
            return Doubted(wait_s) if wait_s or needs_probe else None
        if lost + held_nanousd + nanousd <= self.risk_nanousd:
            return None
        others = [
            each
            for each in self._db.execute(_OPEN)
            if self._providers.get(each["model"]) == request.provider
            and each["in_batch"] == in_batch
            # Outside a batch someone may be waiting, so no call waits for a far larger one.
            and (in_batch or each["hold"] < 2 * nanousd)
        ]
        limits = {BATCH_SPACING_S if in_batch else SPACING_S: self.risk_nanousd}
        if not in_batch and self._db.execute(_CROWD, (CROWD,)).fetchone():
            limits[BATCH_SPACING_S] = self.risk_nanousd / RISK_SHARE * CROWD_SHARE
        for spacing_s, most_nanousd in limits.items():
            at_risk = sum(each["hold"] for each in others if now - each["held_at"] < spacing_s)
            if at_risk and lost + at_risk + nanousd > most_nanousd:
                queue = f"{request.provider} {'batch' if in_batch else nanousd.bit_length()}"
                return Blocked(False, queue, recheck_s=spacing_s / 4)
        return None

    def note(self, attempt: sqlite3.Row, settlement: Settlement, cost_nanousd: int, now: float) -> None:
        model = attempt["model"]
        if settlement.answered is False:
            doubt = self._doubts.setdefault(model, _Doubt())
            doubt.losses += 1
            doubt.nanousd += cost_nanousd
            # Calls that were in flight together met one fault.
            if attempt["held_at"] >= doubt.failed_at:
                most_s = max(doubt.wait_s, MAX_BELIED_WAIT_S if doubt.is_probed else MAX_WAIT_S)
                wait_s = min(most_s, doubt.wait_s * (2 if doubt.is_probed else 1))
                doubt.failed_at, doubt.probe_at, doubt.is_probed = now, time.monotonic() + wait_s, False
                doubt.wait_s = min(most_s, 2 * max(wait_s, FIRST_WAIT_S))
            if doubt.losses == LOSSES:
                message = f"{model} is leaving calls unanswered, so it gets one small call at a time"
                alert(self._db, "breaker", message, now, ("models", model))
        elif settlement.answered:
            known = self._doubts.get(model)
            if known and attempt["held_at"] < known.failed_at:
                return  # A slow answer from before the fault does not show recovery.
            if known and attempt["role"] == "probe":
                known.is_probed = True
            else:
                self._answered_at[model] = max(self._answered_at[model], attempt["held_at"])
                self._doubts.pop(model, None)

    def forget(self) -> None:
        self._doubts.clear()

    def _lost_nanousd(self, request: HoldRequest) -> int:
        """What was lost at the provider since this model last answered. Its other models may share the fault."""
        return sum(
            doubt.nanousd
            for model, doubt in self._doubts.items()
            if self._providers.get(model) == request.provider
            and doubt.failed_at > self._answered_at[request.model]
        )

    def _wait_s(self, model: str, now: float) -> float:
        """How long to wait for the call that is testing the model, or for the pause after the last one."""
        doubt = self._doubts.get(model)
        for each in self._db.execute(_OPEN).fetchall():
            is_trying = each["role"] == "probe" or (doubt and each["held_at"] >= doubt.failed_at)
            if each["model"] == model and is_trying:
                return float(max(FIRST_WAIT_S / 2, (now - each["held_at"]) / 2))
        return max(0, doubt.probe_at - time.monotonic()) if doubt else 0
