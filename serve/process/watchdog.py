"""Replaces an actor that has stopped answering, and tells when only a new cluster will do."""

import logging
from collections import Counter

from tuppence.actors.group import ActorGroup
from tuppence.actors.remote import RollCall

log = logging.getLogger("tuppence")

# Silence is counted in beats and not by the clock, so that a machine's sleep is no actor's fault.
BEAT_S = 5
STUCK_BEATS = 6
STARTING_BEATS = 24
"""The patience with an actor that has not answered since it was started."""
HOPELESS_BEATS = 48


class Watchdog:
    def __init__(self, actors: ActorGroup) -> None:
        self._actors = actors
        self._roll_call = RollCall()
        self._silence: Counter[str] = Counter()
        self._heard: set[str] = set()

    async def beat(self) -> list[str]:
        """Ask every actor for a sign of life, and restart the stuck. Returns those that did not answer."""
        names = self._actors.names
        silent = await self._roll_call.silent(names, BEAT_S)
        self._silence = Counter({name: self._silence[name] + 1 for name in silent})
        self._heard = {name for name in names if name in self._heard or name not in silent}
        for name, beats in self._silence.items():
            if beats == STARTING_BEATS or (beats == STUCK_BEATS and name in self._heard):
                log.warning("%s has not answered for %d s, and is replaced.", name, beats * BEAT_S)
                self._actors.restart(name)
        return silent

    def hopeless(self) -> list[str]:
        return [name for name, beats in self._silence.items() if beats >= HOPELESS_BEATS]
