"""One wave, from wherever a crash left it: send it once, find it again, poll, cancel, collect and clear it."""

import asyncio
import json
import logging
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any, Protocol

from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Failure
from tuppence.core.durations import DAY_S
from tuppence.core.parking import CallResult, Wave, WaveOutcome
from tuppence.core.text import redact
from tuppence.features.deadline import results
from tuppence.gateway.retry import TRANSIENT
from tuppence.ledger.alerts import RaiseAlert
from tuppence.ledger.service import LedgerService
from tuppence.ledger.waves import NoteWave
from tuppence.providers.client import ProviderError, protocol_errors
from tuppence.providers.slow.base import Remote, Row, SlowApi
from tuppence.store import parking
from tuppence.store.parking import SentCall

log = logging.getLogger(__name__)

FIRST_POLL_S, POLL_GROWTH, MAX_POLL_S = 1.0, 1.25, 60.0
SEEK_S, SEEK_AFTER_ERROR_S = 30.0, 5.0
"""How long a wave may take to appear at its provider, after silence and after an error, before it counts as unsent."""
TURNED_AWAY = (503, 529)
"""Statuses that are believed to mean that nothing was taken, where that cannot be checked."""
GONE_S, GIVE_UP_S = 600, 3 * DAY_S
"""A wave is presumed spent when its provider has denied having it, or could not be asked, for this long."""
ALERT_AFTER_S = 900
MAX_READS = 8
"""Of results that lack some of their replies. Those are then presumed spent."""
MAX_CLEARS = 8


class Services(Protocol):
    db: sqlite3.Connection
    ledger: LedgerService
    settings: Settings
    requests: asyncio.Semaphore

    async def api_for(self, wave: Wave) -> tuple[SlowApi, Model]:
        """Raises `ProviderError` if the config no longer has the wave's model or route."""

    def note_sent(self, wave: Wave) -> None: ...

    def note_ended(self) -> None: ...

    def may_try_again(self, wave: Wave, failure: Failure) -> bool:
        """Note that a wave could not be sent, and say whether its route is worth another."""


class WaveRun:
    def __init__(self, services: Services, wave: Wave) -> None:
        self._services, self.wave = services, wave
        self._api: tuple[SlowApi, Model] | None = None
        self._seek_until = time.monotonic() + SEEK_S
        self._ruled_out: set[str] = set()
        self._refusal: str | None = None
        """Why its route is to be given up, if the wave turns out not to have arrived."""
        self._reads = self._clears = 0
        self._poll_s = FIRST_POLL_S
        self._is_late: bool | None = None
        """Set once the wave is to be cancelled."""
        self._nudged = asyncio.Event()

    def cancel(self, is_late: bool) -> None:
        if self._is_late is None:
            self._poll_s = FIRST_POLL_S
            self._nudged.set()
        self._is_late = is_late

    async def send(self) -> None:
        """Only for the one who formed the wave. Its mark is stored first, so that it is never sent again."""
        try:
            api, model = await self._connect()
            with protocol_errors():
                field = model.traits.output_field
                requests = [
                    (call.attempt_id, json.loads(call.body) | {field: call.output_tokens})
                    for call in self._calls()
                ]
                if not await self._note(mark=(mark := await api.prepare(requests))):
                    return
                remote = await api.create(mark, requests)
        except ProviderError as error:
            await self._not_sent(error.failure)
            return
        self._services.note_sent(self.wave)
        await self._note(remote_ids=(remote.id,), is_sure=True)
        if remote.has_ended:
            with suppress(ProviderError), protocol_errors():
                await self._collect(remote)

    async def follow(self) -> None:
        while True:
            if self.wave.outcome is None or self._clears:
                with suppress(TimeoutError):
                    async with asyncio.timeout(self._poll_s):
                        await self._nudged.wait()
                self._nudged.clear()
                self._poll_s = min(MAX_POLL_S, self._poll_s * POLL_GROWTH)
            async with self._services.requests:
                if self.wave.outcome is None:
                    await self._check()
                elif await self._clear():
                    return

    async def _not_sent(self, failure: Failure) -> None:
        wave, status = self.wave, failure.status or 0
        reason = f"{wave.provider} did not take it by the {wave.route} route ({results.detail_of(failure)})"
        is_hopeless = not self._services.may_try_again(wave, failure)
        is_findable = self._api is not None and self._api[0].is_findable
        may_have_arrived = failure.maybe_billed or (
            status >= 500 and (is_findable or status not in TURNED_AWAY)
        )
        if wave.mark is not None and may_have_arrived:
            self._seek_until = time.monotonic() + (SEEK_S if failure.maybe_billed else SEEK_AFTER_ERROR_S)
            self._refusal = reason if is_hopeless else None
        elif is_hopeless:
            await self._end_all("refused", reason, results.refused)
        else:
            await self._end_all("unsent", reason, results.unbilled)

    async def _check(self) -> None:
        if self.wave.mark is None:
            await self._end_all("unsent", "a restart came before it was sent", results.unbilled)
            return
        try:
            with protocol_errors():
                await self._look()
        except ProviderError as error:
            await self._in_trouble(error.failure)
        else:
            if self.wave.trouble_since:
                await self._note(trouble_since=None)

    async def _look(self) -> None:
        api, _ = await self._connect()
        if self.wave.is_sure:
            await self._look_at(api, await api.get(self.wave.remote_ids[0]))
        elif api.is_findable:
            await self._seek(api)
        else:
            reason = f"{self.wave.provider} never said whether it took the call"
            await self._end_all("lost", reason, results.presumed)

    async def _look_at(self, api: SlowApi, remote: Remote) -> None:
        if remote.has_ended:
            await self._collect(remote)
        elif self._is_late is not None and not remote.is_cancelling:
            with suppress(ProviderError):  # It may just have ended. If not, the next poll asks again.
                await api.cancel(remote)

    async def _seek(self, api: SlowApi) -> None:
        """For a wave whose id was lost. A batch that only may be the wave is never cancelled."""
        wave, has_sought_enough = self.wave, time.monotonic() >= self._seek_until
        self._ruled_out |= parking.known_remote_ids(self._services.db, wave.provider)
        found = [
            each for each in await api.find(wave.mark or "", wave.size) if each.id not in self._ruled_out
        ]
        if found and api.finds_by_name:
            await self._note(remote_ids=(found[0].id,), is_sure=True)
            await self._look_at(api, found[0])
            return
        for remote in (each for each in found if each.has_ended):
            if await self._collect(remote):
                return
            self._ruled_out.add(remote.id)
        listed = {remote.id for remote in found} - self._ruled_out
        possible = tuple(sorted(listed | set(wave.remote_ids) - self._ruled_out))
        if possible != wave.remote_ids:
            await self._note(remote_ids=possible)
        if possible and not listed:
            raise ProviderError(Failure("bad_request", "a batch that may have been it is gone", status=404))
        if possible or not has_sought_enough:
            return
        if self._refusal:
            await self._end_all("refused", self._refusal, results.refused)
        else:
            await self._end_all("unsent", f"it never reached {wave.provider}", results.unbilled)

    async def _collect(self, remote: Remote) -> bool:
        """Settle the wave from a batch that has ended. False if that turns out to be someone else's."""
        (api, model), calls = await self._connect(), {call.attempt_id: call for call in self._calls()}
        if remote.refusal:
            reason = f"{self.wave.provider} refused the batch ({remote.refusal})"
            await self._end_all("refused", reason, results.refused)
            return True
        rows: dict[str, Row] = {}
        async with aclosing(api.rows(remote, [*calls])) as given:
            async for row in given:
                if row.id in calls:
                    rows[row.id] = row
                elif not self.wave.is_sure:
                    return False
        if rows and not self.wave.is_sure:
            await self._note(remote_ids=(remote.id,), is_sure=True)
        replies = sum(row.body is not None for row in rows.values())
        has_all_replies = self.wave.is_sure and remote.succeeded is not None and replies >= remote.succeeded
        is_whole = len(rows) == len(calls) or has_all_replies
        self._reads += 1
        if not is_whole and self._reads < MAX_READS:
            raise ProviderError(
                Failure("malformed", f"its results hold {len(rows):,} of {len(calls):,} calls")
            )
        not_run = f"its batch at {self.wave.provider} ended before it ran"
        if self._is_late:
            not_run = f"its deadline is near, and {self.wave.provider} has confirmed that it was cancelled"

        def result(call: SentCall) -> CallResult:
            if call.attempt_id not in rows and not is_whole:
                return results.presumed(call, "its batch's results do not say what became of it")
            call = call if remote.is_discounted else replace(call, price_factor=1)
            return results.result_of(call, rows.get(call.attempt_id, Row("")), self.wave, model, not_run)

        outcome: WaveOutcome = "late" if self._is_late and 2 * replies < len(calls) else "collected"
        reason = f"{self.wave.provider} gives no discount by the {self.wave.route} route"
        await self._end(
            outcome if remote.is_discounted else "refused", reason, [*map(result, calls.values())]
        )
        return True

    async def _in_trouble(self, failure: Failure) -> None:
        wave, now = self.wave, time.time()
        if wave.trouble_since is None:
            await self._note(trouble_since=now)
            return
        self._poll_s = max(self._poll_s, min(failure.retry_after_s or 0, MAX_POLL_S))
        problem = f"{wave.provider} cannot say what became of a wave ({results.detail_of(failure)})"
        if now - wave.trouble_since > (GONE_S if failure.status == 404 else GIVE_UP_S):
            await self._end_all("lost", problem, results.presumed)
        elif now - wave.trouble_since > ALERT_AFTER_S:
            message = f"{wave.provider} cannot say what became of a wave, whose money stays held; see the log"
            log.warning("%s", self._scrub(problem))
            await self._services.ledger.change(RaiseAlert("breaker", message, ("waves", wave.provider)))

    async def _clear(self) -> bool:
        """Whether the wave is now closed."""
        wave, self._clears = self.wave, self._clears + 1
        try:
            with protocol_errors():
                remote_id = wave.remote_ids[0] if wave.is_sure and wave.outcome != "lost" else None
                await (await self._connect())[0].clear(wave.mark, remote_id)
        except ProviderError as error:
            if error.failure.cause in TRANSIENT and self._clears < MAX_CLEARS:
                return False
            if wave.mark is not None:
                log.warning("wave %s: its files may be left at %s: %s", wave.id, wave.provider, error)
        await self._services.ledger.change(NoteWave(wave, is_closed=True))
        return True

    async def _connect(self) -> tuple[SlowApi, Model]:
        """Again after any trouble, which a new key in the config may have mended."""
        if self._api is None or self.wave.trouble_since:
            self._api = await self._services.api_for(self.wave)
        return self._api

    def _calls(self) -> list[SentCall]:
        return parking.sent_calls(self._services.db, self.wave.id)

    async def _note(self, **facts: Any) -> bool:
        (is_noted,) = await self._services.ledger.change(NoteWave(replace(self.wave, **facts)))
        self._reread()
        return is_noted

    async def _end_all(
        self, outcome: WaveOutcome, reason: str, result: Callable[[SentCall, str], CallResult]
    ) -> None:
        reason = self._scrub(reason)
        await self._end(outcome, reason, [result(call, reason) for call in self._calls()])

    async def _end(self, outcome: WaveOutcome, reason: str, each: Sequence[CallResult]) -> None:
        scrubbed = [replace(one, end=replace(one.end, reason=self._scrub(one.end.reason))) for one in each]
        await self._services.ledger.end_wave(self.wave.id, outcome, reason, scrubbed)
        log.info("wave %s: %s", self.wave.id, outcome)
        self._poll_s = FIRST_POLL_S
        self._reread()
        self._services.note_ended()

    def _reread(self) -> None:
        self.wave = parking.wave(self._services.db, self.wave.id) or self.wave

    def _scrub(self, text: str) -> str:
        return redact(text, self._services.settings.secrets.values())
