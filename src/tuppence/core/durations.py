"""Lengths of time, as people type and read them."""

import re

DAY_S = 86_400
_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), DAY_S),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY_S),
}
_NUMBER = r"\d+(?:\.\d+)?|\.\d+"
_PART = re.compile(rf"({_NUMBER})\s*([a-z]+)\s*")


def parse_duration_s(text: str) -> float:
    """Seconds, or parts with units, such as `2h`, `90 min` or `1h30m`. Raises `ValueError` for anything else."""
    rest, seconds = text.strip().lower(), 0.0
    if re.fullmatch(_NUMBER, rest):
        return float(rest)
    while (part := _PART.match(rest)) and part[2] in _UNITS:
        rest, seconds = rest[part.end() :], seconds + float(part[1]) * _UNITS[part[2]]
        if not rest:
            return seconds
    raise ValueError(f"{text[:40]!r} is not a length of time; give seconds, or such as 90m, 2h or 1d")


def show_duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"
