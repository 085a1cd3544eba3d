from itertools import islice
from zoneinfo import ZoneInfo

import pytest

from timed_rig import ZONE, local
from tuppence.schedules.timing import Timing, checked_cron, moment, moment_and_words
from tuppence.task.later import asks_for_later

LONDON = ZoneInfo(ZONE)


def times(cron, start):
    timing, at = Timing(LONDON, cron), local(start)
    while True:
        yield (at := timing.after(at, at))
        assert timing.latest(at, at) == timing.latest(at - 86_400 * 9, at + 59) == at


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 1 * * *", "2027-03-27 12:00", ["2027-03-28 02:00+01:00", "2027-03-29 01:30+01:00"]),
        ("0,30 1 * * *", "2027-03-27 12:00", ["2027-03-28 02:00+01:00", "2027-03-29 01:00+01:00"]),
        ("30 1 * * *", "2027-10-30 12:00", ["2027-10-31 01:30+01:00", "2027-11-01 01:30+00:00"]),
        ("30 1 * * *", "2027-10-31 01:10+00:00", ["2027-11-01 01:30+00:00"]),
        ("0 * * * *", "2027-10-31 00:30", ["2027-10-31 01:00+01:00", "2027-10-31 01:00+00:00"]),
        ("0 7 * * 1-5", "2027-03-26 07:00", ["2027-03-29 07:00+01:00"]),
    ],
)
def test_a_time_that_daylight_saving_skips_or_repeats_comes_once(cron, start, expected):
    assert [*islice(times(cron, start), len(expected) + 1)][:-1] == [*map(local, expected)]


@pytest.mark.parametrize(("cron", "count"), [("0 7 * * 1-5", 22), ("* * * * *", 43_800), ("@monthly", 1)])
def test_times_a_month(cron, count):
    assert round(Timing(LONDON, checked_cron(cron)).times_a_month) == count


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("17:00", "2027-03-27 17:00"),
        ("5 PM", "2027-03-27 17:00"),
        ("9.30am", "2027-03-28 09:30"),
        ("12am", "2027-03-28 00:00"),
        ("17:00:00", "2027-03-27 17:00"),
        ("Tomorrow at 5 p.m.", "2027-03-28 17:00"),
        ("today 9:00", "2027-03-27 09:00"),
        ("in 20m", "2027-03-27 12:20"),
        ("2027-04-01T09:00", "2027-04-01 09:00"),
        ("2027-04-01t09:00z", "2027-04-01 10:00"),
    ],
)
def test_a_moment_as_people_type_it(typed, expected):
    assert moment(typed, LONDON, local("2027-03-27 12:00")).timestamp() == local(expected)


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("5:00 pm", "2027-03-27 17:00"),
        ("2027-04-01 09:00", "2027-04-01 09:00"),
        ("in 20 minutes", "2027-03-27 12:20"),
        ("at 17:00", "2027-03-27 17:00"),
        ("1h", "2027-03-27 13:00"),
    ],
)
def test_a_reminders_moment_may_be_several_words(when, expected):
    at, words = moment_and_words(f"{when} 2 tents\nto pack", LONDON, local("2027-03-27 12:00"))
    assert (at.timestamp(), words) == (local(expected), "2 tents\nto pack")


def test_a_range_of_days_may_end_on_sunday():
    weekend = Timing(LONDON, checked_cron("0 9 * * Sat-Sun"))
    assert weekend.first(local("2027-03-27 12:00")) == local("2027-03-28 09:00")


@pytest.mark.parametrize("typed", ["5", "25:00", "13pm", "soon", "", "9" * 30 + "d"])
def test_an_unclear_moment_is_refused(typed):
    with pytest.raises(ValueError, match="17:00"):
        moment(typed, LONDON, local("2027-03-27 12:00"))


@pytest.mark.parametrize(
    ("prompt", "offered"),
    [
        ("Remind me at five to call the bank", True),
        ("Summarise my inbox every morning", True),
        ("Check the stock of TENT-2 tomorrow at 9am", True),
        ("Tell me when order 7 ships", True),
        ("Nudge me before the shop opens", True),
        ("Cancel my reminder about the bank", True),
        ("Erinnere mich um fünf an die Bank", True),
        ("Is TENT-2 available?", False),
        ("Remind me what a cache is", False),
        ("Translate to French: remind me every day", False),
        ("Draft a polite reminder about an unpaid invoice.", False),
        ("Summarise the daily report", False),
    ],
)
def test_which_requests_are_about_later(prompt, offered):
    assert asks_for_later(prompt) == offered
