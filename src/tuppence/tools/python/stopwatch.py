"""Times one call in the worker, leaving out the time for which another call held it up."""

from typing import Literal

from tuppence.tools.python.pulse import DOWN, LOAD_S, LOADING, STALL_S, TICK_S, Pulse

FROZEN_S = 10.0
"""The extra time that a write gets in a frozen worker, where nobody can tell which call holds the GIL."""


class Stopwatch:
    def __init__(self, call_id: int, is_async: bool, timeout_s: float, now: float) -> None:
        self._id = call_id
        self._is_async = is_async
        self._timeout_s = timeout_s
        self._started_at = self._read_at = self._counted_to = now
        self._used_s = self._frozen_s = 0.0
        self._was_stalled = False

    def read(
        self, pulse: Pulse, now: float, is_pinned: bool
    ) -> Literal["wait", "leave", "timed out", "blocked"]:
        """A pinned call has begun, and cannot be run elsewhere. One that `blocked` timed out holding up the worker."""
        since_s, self._read_at = now - self._read_at, now
        if pulse.state == DOWN and not is_pinned:
            return "leave"
        if pulse.state == LOADING and not is_pinned:
            return "leave" if now - self._started_at > LOAD_S else "wait"
        beat_at = min(pulse.beat_at, pulse.loop_beat_at) if self._is_async else pulse.beat_at
        is_late, is_frozen = now - beat_at > 3 * TICK_S, now - pulse.beat_at > 3 * TICK_S
        is_culprit = is_late and self._id == (pulse.alone if is_frozen else pulse.blocker)
        if is_culprit:
            self._used_s += min(now - self._counted_to, since_s + 3 * TICK_S)
            self._counted_to = now
        elif beat_at > self._counted_to:
            # The gap between two beats may have been another call's doing.
            self._used_s += min(beat_at - self._counted_to, since_s + TICK_S)
            self._counted_to = beat_at
        elif is_frozen and is_pinned:
            self._frozen_s += since_s
        if self._used_s + max(self._frozen_s - FROZEN_S, 0) >= self._timeout_s:
            return "blocked" if is_late else "timed out"
        # Twice running, since after a pause of the whole machine the worker may just not have woken yet.
        was_stalled, self._was_stalled = self._was_stalled, now - beat_at > STALL_S and not is_culprit
        return "leave" if was_stalled and self._was_stalled and not is_pinned else "wait"
