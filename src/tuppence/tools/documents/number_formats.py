"""A cell's value as its format shows it. The libraries that offer this drop digits, signs or currencies."""

import operator
import re
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from openpyxl.utils.datetime import WINDOWS_EPOCH, to_excel

from tuppence.core.durations import DAY_S

MAX_NUMBER = 1e100
MAX_CODE_CHARS = 255

_TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+\.?\d*)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_PLACES = ("0", "#", "?")
_USUAL_CONDITIONS = ([""], ["[>=0]", ""], ["[>0]", "[<0]", ""])
"""Those of one, two and three sections that state none."""
_SIGN = re.compile(r"[-−(▲△]|\b[CD]R\b", re.IGNORECASE)
_UNIT = re.compile(r"\[?([ymdhs])\1*]?", re.IGNORECASE)
_BY_LOCALE = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(?:F[48]00|x-sys)", re.IGNORECASE)
"""Excel shows these as the reader's own settings say, so they are given in ISO 8601."""
_OTHER_CALENDARS = {"g", "e", "e-", "b", "a"}
"""The codes of East Asian eras, years and weekdays. Those dates are given in ISO 8601 too."""
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)


def shown(value: object, code: str, epoch: datetime = WINDOWS_EPOCH) -> str:
    """A date or a time is a number of days since the workbook's `epoch`."""
    if isinstance(value, bool):
        return str(value).upper()
    sections = _sections(code)
    if isinstance(value, date | time | timedelta) and _is_moment(sections[0]):
        value = to_excel(value, epoch)  # type: ignore[no-untyped-call]
    if not isinstance(value, int | float) or not abs(value) < MAX_NUMBER:
        text = "" if value is None else str(value)
        wraps = text and "@" in sections[-1] and not _is_moment(sections[-1])
        return "".join(text if token == "@" else _literal(token) for token in sections[-1]) if wraps else text
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    tokens = _section_for(number, sections)
    # Text has no colour, so a number that only its colour shows to be negative gets a minus.
    minus = "-" if number < 0 and not _signs(tokens) - _signs(_section_for(-number, sections)) else ""
    if _is_moment(tokens):
        is_dated = any(token[0] in "yY" for token in tokens)
        with suppress(OverflowError):
            text = _moment(number if is_dated else abs(number), _readable(code, tokens), epoch)
            return text if is_dated else minus + text
        return str(value)
    text = _number(abs(number), tokens).strip()
    return minus + text if re.search("[1-9]", text) else text


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:MAX_CODE_CHARS] or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_for(number: Decimal, sections: list[list[str]]) -> list[str]:
    sections = [tokens for tokens in sections[:3] if "@" not in tokens or _is_moment(tokens)]
    for tokens, usual in zip(sections, _USUAL_CONDITIONS[len(sections) - 1], strict=False):
        rule = next(filter(None, map(_CONDITION.fullmatch, [*tokens, usual])), None)
        if not rule or _COMPARE.get(rule[1], operator.ne)(number, Decimal(rule[2])):
            return tokens
    return ["General"]


def _signs(tokens: list[str]) -> Counter[str]:
    return Counter(_SIGN.findall("".join(map(_literal, tokens))))


def _literal(token: str) -> str:
    if token.startswith("["):
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""
    if len(token) == 2 and token[0] in "\\_*":
        return token[1] if token[0] == "\\" else ""
    return token.strip('"')


def _number(number: Decimal, tokens: list[str]) -> str:
    number *= 100 ** tokens.count("%")
    places = [at for at, token in enumerate(tokens) if token in _PLACES]
    if not places:
        general = f"{number:f}" if not number or -10 < number.adjusted() < 21 else f"{number.normalize():E}"
        return "".join(general if token.lower() == "general" else _literal(token) for token in tokens)
    if "/" in tokens[places[0] :] and (fraction := _fraction(number, tokens, places)):
        return fraction
    if (mark := next((at for at, token in enumerate(tokens) if token.lower() in ("e+", "e-")), None)) is None:
        return _fixed(number, tokens)
    whole = tokens[: tokens.index(".") if "." in tokens else mark]
    step = max(1, sum(token in _PLACES for token in whole))
    rounded = Context(sum(at < mark for at in places) or 1, ROUND_HALF_UP).plus(number)
    power = rounded.adjusted() // step * step if number else 0
    sign = "-" if power < 0 else tokens[mark][1].strip("-")
    exponent = _fixed(Decimal(abs(power)), tokens[mark + 1 :])
    return f"{_fixed(number.scaleb(-power), tokens[:mark])}{tokens[mark][0]}{sign}{exponent}"


def _fixed(number: Decimal, tokens: list[str]) -> str:
    """Digits fill their places from the point outwards, so that text may stand between them."""
    places = [at for at, token in enumerate(tokens) if token in _PLACES]
    point = tokens.index(".") if "." in tokens else len(tokens)
    before, after = [at for at in places if at < point], [at for at in places if at > point]
    out = [*map(_literal, tokens)]
    is_grouped = False
    for at, token in enumerate(tokens):
        if token == "," and places and at > places[0]:
            out[at] = ""
            if before and at < before[-1]:
                is_grouped = True
            else:
                number /= 1000
    whole, _, decimals = f"{number.quantize(Decimal(1).scaleb(-len(after)), context=_EXACT):f}".partition(".")
    least = next((len(before) - index for index, at in enumerate(before) if tokens[at] == "0"), 0)
    digits = whole.lstrip("0").zfill(least)
    for index, at in enumerate(reversed(before)):
        size = len(digits) if is_grouped or index == len(before) - 1 else 1
        out[at], digits = digits[len(digits) - size :] if digits else "", digits[: max(0, len(digits) - size)]
        if is_grouped:
            out[at] = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", out[at])
    if digits and point < len(out):
        out[point] = f"{digits}."
    for index, at in enumerate(after):
        is_needed = decimals[index:].strip("0") or "0" in (tokens[later] for later in after[index:])
        out[at] = decimals[index] if is_needed else ""
    return "".join(out)


def _fraction(number: Decimal, tokens: list[str], places: list[int]) -> str | None:
    """None where the slash is only text between digits, as in `0000/00`."""
    code = "".join(tokens[places[0] :])
    if not (found := re.match(r"([#0?,]+(?:\\? |\" \"))?[#?0]+/([#?]+0?|[1-9]\d*)", code)):
        return None
    whole, part = divmod(Fraction(number), 1) if found[1] else (0, Fraction(number))
    if found[2].isdigit():
        top, bottom = int(part * int(found[2]) + Fraction(1, 2)), int(found[2])
    else:
        top, bottom = part.limit_denominator(10 ** len(found[2]) - 1).as_integer_ratio()
    if found[1] and top == bottom:
        whole, top = whole + 1, 0
    text = " ".join(filter(None, (str(whole or ""), f"{top}/{bottom}" if top else ""))) or "0"
    return "".join(
        [*map(_literal, tokens[: places[0]]), text, *map(_literal, _TOKEN.findall(code[found.end() :]))]
    )


def _is_moment(tokens: list[str]) -> bool:
    """Letters beside digits are only text, as in `0.00 USD`."""
    codes = "".join(each for each in tokens if each in (*_PLACES, ".") or _UNIT.fullmatch(each)).lower()
    has_digits = re.search("[0#?]", re.sub(r"s]?\.?0+", "", codes)) or "general" in map(str.lower, tokens)
    return not has_digits and any(map(_UNIT.fullmatch, tokens))


def _readable(code: str, tokens: list[str]) -> list[str]:
    codes = {token.lower() for token in tokens}
    if not (_BY_LOCALE.match(code) or codes & _OTHER_CALENDARS):
        return [token for token in tokens if token != "@"]
    units = {found[1] for found in map(_UNIT.fullmatch, codes) if found}
    day = "yyyy-mm-dd" if units & {"y", "d"} or "h" not in units else ""
    return _sections(f"{day} hh:mm:ss" if "h" in units else day)[0]


def _moment(days: Decimal, tokens: list[str], epoch: datetime) -> str:
    codes = [token.lower() for token in tokens]
    seconds = (days * DAY_S).quantize(Decimal(1).scaleb(-codes.count("0")), context=_EXACT)
    # Excel counts a 29 February 1900, and calls the day before its first 0 January.
    is_day_zero = epoch == WINDOWS_EPOCH and 0 <= seconds < DAY_S
    is_early = epoch == WINDOWS_EPOCH and 0 <= seconds < 60 * DAY_S
    value = epoch + timedelta(days=is_early + is_day_zero, microseconds=int(seconds.scaleb(6)))
    half = next((each for each in codes if each in ("am/pm", "a/p")), None)
    units = [(at, found[1]) for at, each in enumerate(codes) if (found := _UNIT.fullmatch(each))]
    out = [*map(_literal, tokens)]
    for index, (at, unit) in enumerate(units):
        size = len(codes[at].strip("[]"))
        is_minutes = (
            unit == "m"
            and size <= 2
            and (
                (index > 0 and units[index - 1][1] == "h")
                or [each for _, each in units[index + 1 : index + 2]] == ["s"]
            )
        )
        if codes[at].startswith("["):
            out[at] = f"{int(seconds) // {'h': 3600, 'm': 60}.get(unit, 1):0{size}}"
        elif unit == "y":
            out[at] = f"{value:%Y}" if size > 2 else f"{value:%y}"
        elif size > 2 and unit in "md":
            name = value.strftime({"m": "%B", "d": "%A"}[unit])
            out[at] = name[: {3: 3, 5: 1}.get(size)]
        else:
            hour = (value.hour - 1) % 12 + 1 if half else value.hour
            figures = {
                "d": 0 if is_day_zero else value.day,
                "h": hour,
                "s": value.second,
                "m": value.minute if is_minutes else value.month,
            }
            out[at] = f"{figures[unit]:0{min(size, 2)}}"
    for index, at in enumerate(at for at, each in enumerate(codes) if each == "0"):
        out[at] = f"{value:%f}"[index : index + 1]
    if half:
        out[codes.index(half)] = half.upper().split("/")[value.hour >= 12]
    return "".join(out).strip()
