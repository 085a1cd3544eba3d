"""Granting and settling holds, against the caps above a task. Every method runs in its caller's transaction."""

import sqlite3
from dataclasses import astuple, replace
from math import ceil
from zoneinfo import ZoneInfo

from tuppence.core.errors import NotFound
from tuppence.core.holds import Blocked, Caps, Granted, HoldRequest, Refused, Settlement, Verdict
from tuppence.core.journal.events import Charged
from tuppence.core.money import show_nanousd
from tuppence.core.origins import Origin
from tuppence.core.prices import PICO_PER_NANO
from tuppence.ledger.alerts import alert, alert_hook_limit, alert_refusal, alert_spending
from tuppence.ledger.batches import account_of
from tuppence.ledger.exposure import RISK_SHARE, Exposure
from tuppence.ledger.origins import accounts_of
from tuppence.store.accounts import Account, Balance, balance, post
from tuppence.store.calendar import Calendar, machine_zone, month_of, stored_zone
from tuppence.store.named_values import remember, surge_ends_at
from tuppence.store.shortage import note_refusal

WIDENING_MARGIN = 1.1
HEADROOM_SHARE = 0.075
"""A share of the day's cap that holds of over twice its size leave free, so that a small task can still start."""
WAVE_SHARE, SHARED = 0.5, ("month", "day", "key")
"""Waves hold at most this share of what is left under these limits."""


class Holds:
    def __init__(self, db: sqlite3.Connection, caps: Caps, exposure: Exposure) -> None:
        self._db = db
        self._caps = caps
        self._exposure = exposure
        self._exposure.risk_nanousd = caps.daily_nanousd * RISK_SHARE
        zone = caps.timezone or stored_zone(db) or machine_zone()
        self._calendar = Calendar(ZoneInfo(zone))
        if zone != stored_zone(db):
            remember(db, "timezone", zone)
            self._recount_days()

    def hold(self, task_id: str, request: HoldRequest, now: float, behind: int | None = None) -> Verdict:
        """Reserve the worst case if `spent + held + new <= cap` on every account above the task.

        `behind` is the `after` of the hold that has waited longest on a shared limit.
        """
        if granted := self.granted(request.attempt_id):
            return granted
        self.carry_over(now)
        widening = self._widening(request.basis)
        request = request.widened(widening)
        balances = self._balances(task_id, now)
        accounts, rooms = [*balances], _rooms(balances, request)
        if refusal := self._refusal(request, balances, rooms, now):
            return refusal
        # What waves hold is not worth waiting for here, so it is left out of both the room and what is held.
        rooms = {account: max(0, room - balances[account].parked) for account, room in rooms.items()}
        holding = {account: each.held - each.parked for account, each in balances.items()}
        needed = request.worst_nanousd(request.min_output_tokens)
        if short := next((account for account in accounts if needed > rooms[account]), None):
            return replace(self._refused(short, rooms[short], needed, now), resets_at=None, for_waves=True)

        at_stake = self._exposure.output_limit(request)
        output_tokens = _fitted(at_stake, request, min(rooms.values()))
        amount = request.worst_nanousd(output_tokens)
        in_batch = any(account.limit == "batch" for account in accounts)
        day_account = next(account for account in accounts if account.limit == "day")
        held = holding[day_account]
        if objection := self._exposure.objection(request, amount, held, in_batch, now):
            return objection
        blocking = [account.owner for account in accounts if holding[account] + amount > rooms[account]]
        headroom = HEADROOM_SHARE * self._caps.daily_nanousd
        takes_headroom = amount > 2 * headroom and held + amount + headroom > rooms[day_account]
        if request.provider and held and takes_headroom:
            blocking = blocking or ["all"]
        if behind is not None and not blocking and amount and not self._may_pass(amount, behind):
            blocking = ["all"]
        if amount and blocking:
            last = self._db.execute("SELECT max(number) FROM attempts").fetchone()[0]
            return Blocked("all" in blocking, " ".join(blocking), last or 0)
        self._grant(task_id, request, accounts, widening, output_tokens, now)
        return Granted(output_tokens, amount, output_tokens == at_stake < request.max_output_tokens)

    def hold_for_wave(self, task_id: str, request: HoldRequest, now: float) -> Granted | Refused | Blocked:
        """A hold that may stay open for hours. Together, such holds leave half of what is left to other work."""
        self.carry_over(now)
        widening = self._widening(request.basis)
        request = request.widened(widening)
        balances = self._balances(task_id, now)
        rooms = _rooms(balances, request)
        shares = {account: WAVE_SHARE if account.limit in SHARED else 1 for account in balances}
        most = {account: int(room * shares[account]) for account, room in rooms.items()}
        if refusal := self._refusal(request, balances, most, now):
            return refusal
        output_tokens = _fitted(request.max_output_tokens, request, min(most.values()))
        amount = request.worst_nanousd(output_tokens)
        for account, each in balances.items():
            if each.parked + amount > (rooms[account] - each.held + each.parked) * shares[account]:
                return Blocked(account.owner == "all")
        self._grant(task_id, request, [*balances], widening, output_tokens, now, parked=True)
        return Granted(output_tokens, amount)

    def carry_over(self, now: float) -> None:
        """Move waves' holds into a new day, in which they are then settled.

        They were held until the old day's end, so neither day passes its cap, whichever the provider bills.
        """
        day = self._calendar.day(now)
        query = (
            "SELECT id, task_id, day, hold FROM attempts INDEXED BY attempts_parked"
            " WHERE state = 'held' AND parked AND day < ?"
        )
        for attempt_id, task_id, old_day, hold in self._db.execute(query, (day,)).fetchall():
            for each_day, change in ((old_day, -hold), (day, hold)):
                periodic = [account for account in self._accounts(task_id, each_day) if account.period]
                post(self._db, periodic, Balance(held=change, parked=change))
            self._db.execute(
                "UPDATE attempts SET day = ?, carried_at = ? WHERE id = ?", (day, now, attempt_id)
            )

    def granted(self, attempt_id: str) -> Granted | None:
        row = self._db.execute(
            "SELECT output_limit, hold FROM attempts WHERE id = ?", (attempt_id,)
        ).fetchone()
        return Granted(*row) if row else None

    def resolve(self, settlement: Settlement, now: float) -> Charged | None:
        """End a hold, once. The only later change is a presumed charge giving way to a reported one."""
        attempt = self._db.execute("SELECT * FROM attempts WHERE id = ?", (settlement.attempt_id,)).fetchone()
        if attempt is None:
            raise NotFound(f"attempt {settlement.attempt_id} has no hold to resolve")
        outcome, usage, cache = settlement.outcome, settlement.usage, settlement.cache
        tokens = astuple(usage) if usage else (None,) * 4
        was_held = attempt["state"] == "held"
        if not was_held and (attempt["state"], outcome) != ("presumed", "settled"):
            return None
        presumed = min(
            attempt["hold"], ceil(settlement.cost_nanousd * attempt["widening"]) or attempt["hold"]
        )
        cost = {"settled": settlement.cost_nanousd, "released": 0, "presumed": presumed}[outcome]
        if was_held:
            self._exposure.note(attempt, settlement, cost, now)
        self._db.execute(
            "UPDATE attempts SET state = ?, cost = ?, input = ?, cache_write = ?, cache_read = ?, output = ?,"
            " hit_rate = ?, cache_miss = ? WHERE id = ?",
            (outcome, cost, *tokens, cache.hit_rate, cache.miss, settlement.attempt_id),
        )
        change = Balance(
            spent=cost - attempt["cost"],
            presumed=(cost if outcome == "presumed" else 0) - attempt["cost"],
            held=-attempt["hold"] if was_held else 0,
            parked=-attempt["hold"] if was_held and attempt["parked"] else 0,
        )
        accounts = self._accounts(attempt["task_id"], attempt["day"])
        post(self._db, accounts, change)
        if change.spent > 0:
            for account in (account for account in accounts if account.owner == "all"):
                spent = balance(self._db, account.owner, account.period).spent
                alert_spending(self._db, account, spent - change.spent, spent, now)
        if outcome == "settled":
            self._check_bound(attempt, settlement, now)
        task_nanousd = balance(self._db, f"task:{attempt['task_id']}").spent
        return Charged(
            attempt["id"], attempt["role"], attempt["model"], outcome, usage, cost, task_nanousd, cache
        )

    def open_attempts(self, task_id: str) -> list[str]:
        """Those of its run. A wave's outlive that."""
        query = "SELECT id FROM attempts WHERE task_id = ? AND state = 'held' AND NOT parked"
        return [row[0] for row in self._db.execute(query, (task_id,))]

    def left_nanousd(self, task_id: str, now: float) -> int:
        """What the task can still spend, under the tightest of its limits."""
        accounts = self._accounts(task_id, self._calendar.day(now))
        return max(0, min(a.cap_nanousd - balance(self._db, a.owner, a.period).spent for a in accounts))

    def set_task_limit(self, task_id: str, limit_nanousd: int | None) -> None:
        """With no limit of its own, a task can always spend as much again as the day allows."""
        if limit_nanousd is None:
            limit_nanousd = balance(self._db, f"task:{task_id}").spent + self._caps.daily_nanousd
        self._db.execute("UPDATE tasks SET budget = ? WHERE id = ?", (limit_nanousd, task_id))

    def day_used(self, now: float) -> float:
        spent = balance(self._db, "all", self._calendar.day(now)).spent
        return spent / self._caps.daily_nanousd if self._caps.daily_nanousd else 1.0

    def _balances(self, task_id: str, now: float) -> dict[Account, Balance]:
        accounts = self._accounts(task_id, self._calendar.day(now))
        return {account: balance(self._db, account.owner, account.period) for account in accounts}

    def _refusal(
        self, request: HoldRequest, balances: dict[Account, Balance], rooms: dict[Account, int], now: float
    ) -> Refused | None:
        needed = request.worst_nanousd(request.min_output_tokens)
        # The widest limit first: it is the one that a top-up of the task would not lift.
        if short := next((account for account, room in rooms.items() if needed > room), None):
            if short.owner == "all":
                alert_refusal(self._db, short, balances[short].spent, needed, now)
                note_refusal(self._db, short.limit, self._calendar.day(now), needed)
            elif short.limit == "hook":
                alert_hook_limit(self._db, short, now)
            return self._refused(short, rooms[short], needed, now)
        today = self._calendar.this_day(now).timestamp()
        if needed and self._paid_calls_reach(self._caps.daily_calls, today):
            note_refusal(self._db, "calls", self._calendar.day(now), self._caps.daily_calls or 0)
            tomorrow = self._calendar.next_day(now).timestamp()
            return Refused("calls", 0, 0, needed, tomorrow if self._caps.daily_calls else None)
        return None

    def _grant(
        self,
        task_id: str,
        request: HoldRequest,
        accounts: list[Account],
        widening: float,
        output_tokens: int,
        now: float,
        parked: bool = False,
    ) -> None:
        amount = request.worst_nanousd(output_tokens)
        self._db.execute(
            "INSERT INTO attempts (id, task_id, role, model, day, held_at, hold, basis, widening, output_limit,"
            " route, price_factor, parked) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(
                    request.attempt_id,
                    task_id,
                    request.role,
                    request.model,
                    self._calendar.day(now),
                    now,
                    amount,
                ),
                *(request.basis, widening, output_tokens, request.route, request.price_factor, parked),
            ),
        )
        post(self._db, accounts, Balance(held=amount, parked=amount * parked))
        if amount and not any(account.limit == "batch" for account in accounts):
            self._detect_surge(now)

    def _may_pass(self, nanousd: int, behind: int) -> bool:
        """Whether a hold may pass one that an older or far larger hold keeps waiting anyway. Both kinds run out."""
        query = (
            "SELECT 1 FROM attempts INDEXED BY attempts_held"
            " WHERE state = 'held' AND NOT parked AND hold > 0 AND (number <= ? OR hold >= ?)"
        )
        return self._db.execute(query, (behind, 2 * nanousd)).fetchone() is not None

    def _accounts(self, task_id: str, day: str) -> list[Account]:
        """Every account that a task's attempts on that day count against, widest first."""
        query = "SELECT id, parent_id, key_id, batch, origin, budget FROM tasks WHERE id = ?"
        task = self._db.execute(query, (task_id,)).fetchone()
        accounts = [Account("task", f"task:{task_id}", "", task["budget"])]
        while task["parent_id"]:
            task = self._db.execute(query, (task["parent_id"],)).fetchone()
            accounts.append(Account("parent", f"task:{task['id']}", "", task["budget"]))
        if task["batch"]:
            accounts.append(account_of(self._db, task["batch"]))
        if task["origin"]:
            accounts += accounts_of(self._db, Origin.of(task["origin"]), task["key_id"], day)
        if key_id := task["key_id"]:
            key = self._db.execute("SELECT daily, monthly FROM keys WHERE id = ?", (key_id,)).fetchone()
            accounts.append(Account("key", f"key:{key_id}", day, key["daily"]))
            accounts.append(Account("key", f"key:{key_id}", month_of(day), key["monthly"]))
        accounts.append(Account("day", "all", day, self._caps.daily_nanousd))
        accounts.append(Account("month", "all", month_of(day), self._caps.monthly_nanousd))
        return accounts[::-1]

    def _refused(self, account: Account, room: int, needed: int, now: float) -> Refused:
        refused = Refused(account.limit, account.cap_nanousd, room, needed)
        if not account.period:
            return refused
        if account.period == self._calendar.day(now):
            return replace(refused, period="day", resets_at=self._calendar.next_day(now).timestamp())
        return replace(refused, period="month", resets_at=self._calendar.next_month(now).timestamp())

    def _paid_calls_reach(self, limit: int | None, since: float, batches: bool = True) -> bool:
        """Whether `limit` paid calls were made since then. It reads no older rows, however long the ledger is."""
        if not limit:
            return limit == 0
        # Usually not even the calls of every sort are so many, which one row shows.
        query = "SELECT 1 FROM attempts WHERE number = (SELECT max(number) + 1 - ? FROM attempts) AND held_at >= ?"
        if not self._db.execute(query, (limit, since)).fetchone():
            return False
        query = (
            "SELECT 1 FROM attempts WHERE hold > 0 AND state != 'released' AND held_at >= ?"
            " AND (? OR role != 'embedding' AND (SELECT batch FROM tasks WHERE id = task_id) IS NULL)"
            " LIMIT 1 OFFSET ?"
        )
        return self._db.execute(query, (since, batches, limit - 1)).fetchone() is not None

    def _detect_surge(self, now: float) -> None:
        """Start a surge if paid calls come too fast.

        A batch's do not count, since the operator asked for them, nor embeddings, which have no cheaper tier.
        """
        calls, window_s = self._caps.surge_calls, self._caps.surge_s
        last_ended = surge_ends_at(self._db)
        # Calls from before the last surge ended are not counted again, so that a reset lasts.
        if now >= last_ended and self._paid_calls_reach(
            calls, max(now - window_s, last_ended), batches=False
        ):
            remember(self._db, "surge_ends_at", str(now + window_s))
            message = f"{calls} paid calls within {window_s:g} s, so the budget tier is forced"
            alert(self._db, "surge", message, now, ("surge",))

    def _widening(self, basis: str) -> float:
        row = self._db.execute("SELECT factor FROM widenings WHERE basis = ?", (basis,)).fetchone()
        return row[0] if row else 1.0

    def _check_bound(self, attempt: sqlite3.Row, settlement: Settlement, now: float) -> None:
        """Usage above its hold means that the bound is wrong for this model: widen it, and say so."""
        cost, hold, model = settlement.cost_nanousd, attempt["hold"], attempt["model"]
        if cost <= hold:
            return
        message = f"{model} billed {show_nanousd(cost)} for a call held at {show_nanousd(hold)}"
        message += "; check its price, and that it honours the output limit"
        alert(self._db, "overrun", message, now, ("config", f"model:{model}", attempt["basis"]))
        if hold:
            # Holds taken before an earlier widening do not include it, so they must not compound it.
            factor = attempt["widening"] * cost / hold * WIDENING_MARGIN
            self._db.execute(
                "INSERT INTO widenings VALUES (?, ?) ON CONFLICT DO UPDATE SET factor = max(factor, excluded.factor)",
                (attempt["basis"], factor),
            )

    def _recount_days(self) -> None:
        """Move attempts to their days in a new zone, so that changing the zone grants no fresh allowance."""
        self._db.create_function("day_of", 1, self._calendar.day, deterministic=True)
        self._db.execute("UPDATE attempts SET day = day_of(coalesce(carried_at, held_at))")
        self._db.execute("DELETE FROM accounts WHERE period != ''")
        sums = self._db.execute(
            "SELECT task_id, day, sum(cost), sum(cost * (state = 'presumed')), sum(hold * (state = 'held')),"
            " sum(hold * (state = 'held') * parked) FROM attempts GROUP BY task_id, day"
        )
        for task_id, day, *amounts in sums.fetchall():
            periodic = [account for account in self._accounts(task_id, day) if account.period]
            post(self._db, periodic, Balance(*amounts))


def left_open(db: sqlite3.Connection, before: float) -> list[str]:
    """The ended tasks that still have a hold from before `before`, for a reply in flight at cancellation."""
    query = (
        "SELECT DISTINCT task_id FROM attempts INDEXED BY attempts_held JOIN tasks ON tasks.id = task_id"
        " WHERE state = 'held' AND NOT parked AND held_at < ? AND status != 'running'"
    )
    return [task_id for (task_id,) in db.execute(query, (before,)).fetchall()]


def _rooms(balances: dict[Account, Balance], request: HoldRequest) -> dict[Account, int]:
    return {
        account: max(0, account.cap_nanousd - each.spent - _kept_back(account, request))
        for account, each in balances.items()
    }


def _fitted(output_tokens: int, request: HoldRequest, room_nanousd: int) -> int:
    if not request.output_rate:
        return output_tokens
    return min(output_tokens, (room_nanousd * PICO_PER_NANO - request.fixed_picousd) // request.output_rate)


def _kept_back(account: Account, request: HoldRequest) -> int:
    return request.keep_back_nanousd if account.limit == "task" else 0
