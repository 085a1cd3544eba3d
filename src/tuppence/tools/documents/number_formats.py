"""A cell's value as its format shows it. The libraries that offer this drop digits, signs or currencies."""

import operator
import re
from datetime import MAXYEAR, date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

MAX_NUMBER = 1e100
MAX_CODE_CHARS = 255

_TOKEN = re.compile(
    r'"[^"]*"?|[\\_*].|\[[^\]]*\]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE | re.DOTALL
)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)\s*(-?\d+\.?\d*)\]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_PLACES = ("0", "#", "?")
_BY_LOCALE = re.compile(r"mm-dd-yy$|m/d/yy h:mm$|\[\$-(?:F[48]00|x-sys)", re.IGNORECASE)
"""Excel shows these as the reader's own settings say, so they are given in ISO 8601."""
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_NO_DAY = datetime.combine(date(1899, 12, 30), time())


def shown(value: object, code: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    sections = _sections(code)
    if isinstance(value, date | time | timedelta):
        return _moment(value, code, sections[0])
    if not isinstance(value, int | float) or not abs(value) < MAX_NUMBER:
        text = "" if value is None else str(value)
        wraps = text and "@" in sections[-1]
        return "".join(text if token == "@" else _literal(token) for token in sections[-1]) if wraps else text
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    tokens, is_signed = _section_for(number, sections)
    text = _number(abs(number), tokens).strip()
    return f"-{text}" if number < 0 and is_signed and re.search("[1-9]", text) else text


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:MAX_CODE_CHARS] or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_for(number: Decimal, sections: list[list[str]]) -> tuple[list[str], bool]:
    """With whether it needs a minus before it. A section for negative numbers has its own sign, or is red."""
    sections = [tokens for tokens in sections[:3] if "@" not in tokens] or [["General"]]
    conditions = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if any(conditions):
        tokens = next(
            (
                tokens
                for tokens, rule in zip(sections, conditions, strict=True)
                if not rule or _COMPARE.get(rule[1], operator.ne)(number, Decimal(rule[2]))
            ),
            ["General"],
        )
    elif number < 0 and len(sections) > 1:
        tokens = sections[1]
    else:
        return sections[2 if number == 0 and len(sections) > 2 else 0], True
    # Text has no colour, so a number that only its colour shows to be negative gets a minus.
    return tokens, not re.search(r"[-−(▲△]|\b[CD]R\b", "".join(map(_literal, tokens)), re.IGNORECASE)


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
    if not (found := re.match(r"([#0?,]+(?:\\? |\" \"))?[#?]+/([#?]+|[1-9]\d*)", code)):
        return None
    whole, part = divmod(Fraction(number), 1) if found[1] else (0, Fraction(number))
    if found[2].isdigit():
        top, bottom = round(part * int(found[2])), int(found[2])
    else:
        top, bottom = part.limit_denominator(10 ** len(found[2]) - 1).as_integer_ratio()
    if found[1] and top == bottom:
        whole, top = whole + 1, 0
    text = " ".join(filter(None, (str(whole or ""), f"{top}/{bottom}" if top else ""))) or "0"
    return "".join(
        [*map(_literal, tokens[: places[0]]), text, *map(_literal, _TOKEN.findall(code[found.end() :]))]
    )


def _moment(value: date | time | timedelta, code: str, tokens: list[str]) -> str:
    if _BY_LOCALE.match(code) or code == "General":
        is_a_day = "d" in code and "h" not in code
        return str(value.date() if is_a_day and isinstance(value, datetime) else value)
    sign = "-" if isinstance(value, timedelta) and value < timedelta() else ""
    if isinstance(value, timedelta):
        value = _NO_DAY + abs(value)
    elif isinstance(value, time):
        value = datetime.combine(_NO_DAY, value)
    elif not isinstance(value, datetime):
        value = datetime.combine(value, time())
    codes = [token.lower() for token in tokens]
    if "0" not in codes:
        value += timedelta(seconds=0.5 if value.year < MAXYEAR else 0)
    half = next((each for each in codes if each in ("am/pm", "a/p")), None)
    units = [
        (at, each.strip("[]")[0]) for at, each in enumerate(codes) if re.fullmatch(r"\[?([ymdhs])\1*]?", each)
    ]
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
            out[at] = f"{int((value - _NO_DAY).total_seconds()) // {'h': 3600, 'm': 60}.get(unit, 1):0{size}}"
        elif unit == "y":
            out[at] = f"{value:%Y}" if size > 2 else f"{value:%y}"
        elif size > 2 and unit in "md":
            name = value.strftime({"m": "%B", "d": "%A"}[unit])
            out[at] = name[: {3: 3, 5: 1}.get(size)]
        else:
            hour = (value.hour - 1) % 12 + 1 if half else value.hour
            figures = {
                "d": value.day,
                "h": hour,
                "s": value.second,
                "m": value.minute if is_minutes else value.month,
            }
            out[at] = f"{figures[unit]:0{min(size, 2)}}"
    for index, at in enumerate(at for at, each in enumerate(codes) if each == "0"):
        out[at] = f"{value:%f}"[index : index + 1]
    if half:
        out[codes.index(half)] = half.upper().split("/")[value.hour >= 12]
    return sign + "".join(out).strip()
