"""When a schedule is due. Cron follows Debian's: a time that daylight saving skips or repeats comes once."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import lru_cache
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from tuppence.core.durations import DAY_S, parse_duration_s, show_duration

MONTH_S = 365 * DAY_S / 12
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_TIME_OF_DAY = re.compile(
    r"(?:(today|tomorrow) (?:at )?)?(\d{1,2})(?:[:.](\d\d)(?::00)?)? ?(?:([ap])\.?m\.?)?"
)
_MOMENT_WORDS = 5
_ANY_YEAR = datetime(2025, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Timing:
    """Exactly one of `cron`, `every_s` and `at` is set."""

    zone: ZoneInfo
    cron: str | None = None
    every_s: float | None = None
    at: float | None = None

    def first(self, now: float) -> float | None:
        return self.at if self.at is not None else self.after(now, now)

    def after(self, due: float, now: float) -> float | None:
        """The next time, once the firing that was `due` has been dealt with. It is later than `now`."""
        if self.every_s:
            return due + self.every_s if due + self.every_s > now else now + self.every_s
        if self.cron is None:
            return None
        # In an hour that is repeated, the library's first answer can lie in the earlier one.
        times = (each.timestamp() for each in CronSim(self.cron, datetime.fromtimestamp(now, self.zone)))
        return next((each for each in times if each > now), None)

    def latest(self, due: float, now: float) -> float:
        """The last of the times that have come since `due`. One firing stands for them all."""
        if self.cron is None:
            return due
        last = next(CronSim(self.cron, datetime.fromtimestamp(int(now) + 1, self.zone), reverse=True), None)
        return max(due, last.timestamp()) if last else due

    @property
    def times_a_month(self) -> float:
        return _times_a_month(self.cron) if self.cron else MONTH_S / self.every_s if self.every_s else 1

    def __str__(self) -> str:
        if self.cron:
            words = CronSim(self.cron, _ANY_YEAR).explain()
            return f"{words[0].lower()}{words[1:]} ({self.zone})"
        if self.every_s:
            return f"every {show_duration(self.every_s)}"
        return f"once, on {show_moment(self.at or 0, self.zone)} ({self.zone})"


def checked_cron(text: str) -> str:
    cron = _NICKNAMES.get(text.strip().lower(), " ".join(text.split()))
    cron = re.sub("(?i)-sun", "-7", cron)  # To the library Sunday is 0, which cannot end a range.
    if len(cron.split()) != 5:
        raise ValueError('should be five fields (minute, hour, day, month, weekday), such as "0 7 * * 1-5"')
    try:
        next(CronSim(cron, _ANY_YEAR))
    except CronSimError as error:
        raise ValueError(f"has a {str(error).lower()}") from None
    except StopIteration:
        raise ValueError("names a day that never comes") from None
    return cron


def moment(text: str, zone: ZoneInfo, now: float) -> datetime:
    """From ISO 8601, a time of day such as `17:00` or `tomorrow 5pm`, or a wait such as `20m`. Else ValueError."""
    typed = " ".join(text.lower().split()).removeprefix("in ").removeprefix("at ")
    if found := _TIME_OF_DAY.fullmatch(typed):
        day, hour, minute, half = found[1], int(found[2]), int(found[3] or 0), found[4]
        if not (found[3] or half) or hour > (12 if half else 23) or minute > 59:
            raise ValueError(f"{text[:40]!r} is not a clear time of day; give one such as 17:00 or 5pm")
        hour = hour % 12 + 12 * (half == "p") if half else hour
        today = datetime.combine(datetime.fromtimestamp(now, zone).date(), time(hour, minute), zone)
        is_tomorrow = day == "tomorrow" if day else today.timestamp() <= now
        return today + timedelta(days=is_tomorrow)
    try:
        if typed[-1:].isalpha() and "-" not in typed:
            return datetime.fromtimestamp(round(now + parse_duration_s(typed)), zone)
        at = datetime.fromisoformat(typed.upper())
    except (ValueError, OverflowError, OSError):
        raise ValueError(
            f"{text[:40]!r} is not a moment; give such as 17:00, 20m or 2027-01-04T09:00"
        ) from None
    return at if at.tzinfo else at.replace(tzinfo=zone)


def moment_and_words(text: str, zone: ZoneInfo, now: float) -> tuple[datetime, str]:
    """The longest start of the text that is a moment, and the rest, so that `5:00 pm` is not five in the morning."""
    ends = [word.end() for word in islice(re.finditer(r"\S+", text), _MOMENT_WORDS)] or [0]
    for end in ends[:0:-1]:
        with suppress(ValueError):
            return moment(text[:end], zone, now), text[end:].strip()
    return moment(text[: ends[0]], zone, now), text[ends[0] :].strip()


def show_moment(at: float, zone: ZoneInfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%a %Y-%m-%d %H:%M}"


@lru_cache(maxsize=1024)
def _times_a_month(cron: str) -> float:
    """A day's times, by a year's days."""
    minute, hour, days = cron.split(maxsplit=2)

    def times(expression: str, within: timedelta) -> int:
        later = CronSim(expression, _ANY_YEAR - timedelta(seconds=1))
        return sum(1 for _ in takewhile(lambda each: each < _ANY_YEAR + within, later))

    return times(f"{minute} {hour} * * *", timedelta(1)) * max(1, times(f"0 0 {days}", timedelta(365))) / 12
