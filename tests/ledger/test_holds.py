from dataclasses import replace
from decimal import Decimal

import pytest

from tuppence.core.commits import Commit
from tuppence.core.conversations import Proxied
from tuppence.core.errors import InvalidRequest, NotFound
from tuppence.core.holds import Blocked, Granted, HoldRequest, Refused, Settlement
from tuppence.core.journal.events import Decided, Ended, Nudged
from tuppence.core.keys import KeyRequest
from tuppence.core.money import to_usd
from tuppence.core.prices import PICO_PER_NANO
from tuppence.core.requests import ResumeRequest
from tuppence.store.keys import CreateKey

CENT = 10**7
# A cent for each hundred tokens.
OUTPUT = {"output_rate": CENT * 10, "max_output_tokens": 4000, "min_output_tokens": 256}


@pytest.mark.parametrize("tight", ["month", "day", "key_month", "key_day", "grandparent", "parent", "task"])
def test_each_cap_admits_up_to_its_last_cent(office, tight):
    def cap(name):
        return 30 if name == tight else 1000

    office.open(day=cap("day"), month=cap("month"))
    key = KeyRequest(
        name="k", daily_usd=to_usd(cap("key_day") * CENT), monthly_usd=to_usd(cap("key_month") * CENT)
    )
    office.transactions.change([CreateKey("k", "hash", key)])
    office.start("grandparent", cents=cap("grandparent"), key_id="k")
    office.start("parent", cents=cap("parent"), parent_id="grandparent")
    office.start("task", cents=cap("task"), parent_id="parent")
    office.spend("task", 20)
    limit = tight.removeprefix("grand").partition("_")[0]
    assert office.hold("task", "over", 11) == Refused(limit, 30 * CENT, 10 * CENT, 11 * CENT)
    assert office.hold("task", "fits", 10) == Granted(0, 10 * CENT)
    assert office.hold("task", "behind", 1) == Blocked(shared=tight in ("month", "day"))
    assert office.hold("task", "free", 0) == Granted(0, 0)


def test_one_nanodollar_over_a_cap_is_too_much(office):
    def hold(attempt, nanousd):
        request = HoldRequest(attempt, "main", "small", nanousd * PICO_PER_NANO)
        return office.transactions.commit(office.commit("a", hold=request)).hold

    office.open(day=1)
    office.start("a")
    assert hold("over", CENT + 1) == Refused("day", CENT, CENT, CENT + 1, office.now + 12 * 3600)
    assert hold("fits", CENT) == Granted(0, CENT)
    assert hold("behind", 1) == Blocked(shared=True)


@pytest.mark.parametrize(
    ("budget", "keep_back", "verdict"),
    [
        (100, 0, Granted(4000, 45 * CENT)),
        (25, 0, Granted(2000, 25 * CENT)),
        (25, 10, Granted(1000, 15 * CENT)),
        (8, 0, Granted(300, 8 * CENT)),
        (8, 1, Refused("task", 8 * CENT, 7 * CENT, 75_600_000)),
    ],
)
def test_the_output_limit_shrinks_to_its_floor(office, budget, keep_back, verdict):
    office.start("a", cents=budget)
    assert office.hold("a", "1", 5, keep_back_nanousd=keep_back * CENT, **OUTPUT) == verdict


def test_the_closing_allowance_is_no_hold_on_the_day(office):
    office.start("a")
    assert office.hold("a", "1", 100, keep_back_nanousd=10 * CENT) == Granted(0, 100 * CENT)


def test_holds_released_before_sending_free_the_whole_cap(office):
    tasks = list("abcdefghij")
    office.start(*tasks, "late")
    for task in tasks:
        office.hold(task, task, 10)
    assert office.today == (0, 0, 100)
    for task in tasks:
        office.transactions.cancel(task)
        assert office.settle(task, task, outcome="released").cancelled
    assert office.today == (0, 0, 0)
    assert office.hold("late", "all", 100) == Granted(0, 100 * CENT)


@pytest.mark.parametrize(
    ("first", "second", "today"),
    [
        ("settled", "settled", (4, 0, 0)),
        ("settled", "released", (4, 0, 0)),
        ("settled", "presumed", (4, 0, 0)),
        ("released", "presumed", (0, 0, 0)),
        ("presumed", "presumed", (10, 10, 0)),
        ("presumed", "released", (10, 10, 0)),
        ("presumed", "settled", (4, 0, 0)),
    ],
)
def test_an_attempt_is_charged_once(office, first, second, today):
    office.start("a")
    office.hold("a", "1", 10)
    office.settle("a", "1", 4 * (first == "settled"), first)
    office.settle("a", "1", 4, second)
    assert office.today == today


def test_settling_what_was_never_held_is_an_error(office):
    office.start("a")
    with pytest.raises(NotFound, match="ghost"):
        office.settle("a", "ghost", 4)


def test_a_repeated_commit_changes_nothing(office):
    office.start("a")
    office.hold("a", "1", 10)
    commit = replace(
        office.settling("a", "1", 4), events=(Nudged("Go on."),), hold=office.holding("a", "2", 7).hold
    )
    assert office.transactions.commit(commit) == office.transactions.commit(commit)
    assert office.today == (4, 0, 7)
    assert office.types("a")[3:] == ["charged", "nudge"]


def test_a_repeated_commit_gets_its_hold_again_and_does_not_queue_behind_those_who_wait_for_it(office):
    office.start("a")
    commit = office.holding("a", "1", 10)
    office.transactions.commit(commit)
    assert office.transactions.commit(commit, behind=0).hold == Granted(0, 10 * CENT)
    assert office.today == (0, 0, 10)


@pytest.mark.parametrize(
    "fence",
    [lambda transactions: transactions.claim("a", "other"), lambda transactions: transactions.recover()],
)
def test_an_old_epoch_may_only_settle(office, fence):
    office.start("a")
    office.hold("a", "1", 10)
    fence(office.transactions)
    assert office.today == (10, 10, 0)
    late = replace(
        office.settling("a", "1", 4), events=(Nudged("Late."),), hold=office.holding("a", "2", 7).hold
    )
    receipt = office.transactions.commit(late)
    assert receipt.superseded and receipt.hold is None
    assert office.today == (4, 0, 0)
    assert "nudge" not in office.types("a")


def test_an_ended_task_keeps_no_hold_and_gets_none(office):
    office.start("a")
    office.hold("a", "1", 60)
    blocked = office.holding("a", "2", 40 + 1)
    office.transactions.commit(blocked)
    office.record("a", Ended("failed", "a fault"))
    assert office.today == (60, 60, 0)
    office.settle("a", "1", 5)
    assert office.transactions.commit(blocked).superseded
    assert office.today == (5, 0, 0)


def test_an_overrun_is_recorded_alerts_and_widens_that_model_once(office):
    office.start("a")
    for attempt in "12":
        office.hold("a", attempt, 10, basis="small")
    for attempt in "12":
        office.settle("a", attempt, 20)
    assert office.today == (40, 0, 0)
    (alert,) = office.budget.alerts
    assert alert.kind == "overrun" and "small billed $0.20 for a call held at $0.10" in alert.message
    assert office.hold("a", "3", 10, basis="small").nanousd == pytest.approx(22 * CENT, abs=1)
    assert office.hold("a", "4", 10, basis="corrected").nanousd == 10 * CENT


def test_a_task_limit_outlasts_the_day_until_a_person_lifts_it(office):
    office.start("a", cents=30)
    office.spend("a", 30)
    office.at("2026-07-01T12:00Z")
    assert office.hold("a", "1", 1).limit == "task"
    office.record("a", Ended("out_of_budget"))
    with pytest.raises(InvalidRequest, match=r"spent \$0.30"):
        office.transactions.resume("a", ResumeRequest(budget_usd=Decimal("0.10")), "r1")
    office.transactions.resume("a", ResumeRequest(budget_usd=Decimal("0.50")), "r2")
    office.epochs["a"] = office.transactions.claim("a", "loop").epoch
    assert office.hold("a", "1", 20) == Granted(0, 20 * CENT)


def test_midnight_in_the_configured_zone_renews_the_day(office):
    office.open(zone="Asia/Tokyo")
    office.at("2026-06-10T23:50+09:00")
    office.start("a", "b")
    office.spend("a", 90)
    office.hold("a", "across", 10)
    assert office.hold("b", "early", 11).limit == "day"
    office.at("2026-06-11T00:01+09:00")
    office.settle("a", "across", 10)
    assert office.hold("b", "next", 100) == Granted(0, 100 * CENT)
    assert office.today == (0, 0, 100)
    assert office.budget.month.spent_usd == 1


@pytest.mark.parametrize(
    ("zone", "first", "last", "resets"),
    [
        ("Europe/London", "2026-10-25T00:00+01:00", "2026-10-25T23:59Z", "2026-10-26T00:00:00+00:00"),
        ("Europe/London", "2026-03-29T00:00Z", "2026-03-29T23:59+01:00", "2026-03-30T00:00:00+01:00"),
        ("America/Havana", "2026-03-07T00:00-05:00", "2026-03-07T23:59-05:00", "2026-03-08T01:00:00-04:00"),
    ],
)
def test_a_day_with_a_clock_change_has_one_allowance(office, zone, first, last, resets):
    office.open(zone=zone)
    office.at(first)
    office.start("a")
    office.spend("a", 100)
    office.at(last)
    assert office.hold("a", "1", 1).limit == "day"
    assert office.budget.resets_at.isoformat() == resets
    office.at(resets)
    assert office.hold("a", "1", 100) == Granted(0, 100 * CENT)


def test_the_month_binds_across_days_and_then_renews(office):
    office.open(month=150)
    office.start("a")
    office.spend("a", 100)
    office.at("2026-06-30T23:59Z")
    assert office.hold("a", "1", 51) == Refused("month", 150 * CENT, 50 * CENT, 51 * CENT)
    office.at("2026-07-01T00:00Z")
    assert office.hold("a", "1", 51) == Granted(0, 51 * CENT)


def test_changing_the_zone_grants_no_new_allowance_and_the_zone_is_kept(office):
    office.at("2026-06-10T20:00Z")
    office.start("a")
    office.spend("a", 70)
    office.hold("a", "open", 30)
    for zone in ("Asia/Tokyo", None):
        office.open(zone=zone)
        assert (office.budget.timezone, office.today) == ("Asia/Tokyo", (70, 0, 30))
    office.settle("a", "open", 30)
    assert office.hold("a", "1", 1).limit == "day"


def test_a_conversations_repeated_commit_is_journalled_once(office):
    hold = HoldRequest("a", "main", "small", CENT * 1000)
    office.transactions.commit(Commit("talk", 0, 0, hold=hold, proxied=Proxied("Hello")))
    events, settled = (Decided("routing", "small"), Ended("done")), (Settlement("a", "settled", CENT),)
    for _ in range(2):
        office.transactions.commit(Commit("talk", 0, 0, settled, events, proxied=Proxied("Hello")))
    assert office.types("talk")[2:] == ["decision", "charged", "ended"] and office.today == (1, 0, 0)
