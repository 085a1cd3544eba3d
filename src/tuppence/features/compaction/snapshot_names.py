"""An index of the paths, ids and names in dropped steps, those likeliest to be needed again first."""

import re
from collections.abc import Iterable, Iterator, Mapping

from tuppence.core.journal.conversation import Step
from tuppence.providers.fields import arguments_object

MAX_NAMES = 600
"""Those that are remembered from one compaction to the next."""
MIN_NAME_CHARS, MAX_NAME_CHARS = 4, 120
DECAY = 0.97
"""What is left of a name's weight after each step that does not hold it."""
USED, SAID = 1.0, 1.0
SHORT_RESULT_NAMES = 8
"""The names of a result that has more share this much weight, since most of a long listing is never used."""

_WORD = re.compile(r"/?\w[\w./@-]*", re.ASCII)
_NAME_CHARS = re.compile(rf"[\w./@-]{{{MIN_NAME_CHARS},}}", re.ASCII)
_NAME_LIKE = re.compile(r"[_/@]|[a-z][A-Z]|\w\.[A-Za-z]|\d.*[A-Za-z]|[A-Za-z].*\d|\d{4}")


def names_in(text: str) -> list[str]:
    words = dict.fromkeys(word.rstrip("./@-") for word in _WORD.findall(text))
    return [w for w in words if MIN_NAME_CHARS <= len(w) <= MAX_NAME_CHARS and _NAME_LIKE.search(w)]


def argument_text(arguments: str) -> str:
    """A call's values, without JSON's escapes, which would run into the words beside them."""
    return "\n".join(_values(arguments_object(arguments))) or arguments


def weighted_names(earlier: Mapping[str, float], steps: list[Step]) -> dict[str, float]:
    left = DECAY ** len(steps)
    weights = {name: weight * left for name, weight in earlier.items()}
    for age, step in enumerate(reversed(steps)):
        for names, weight in _mentions(step):
            for name in names:
                weights[name] = weights.get(name, 0) + weight * DECAY**age
    # A long name takes the room of several short ones.
    best = sorted(weights, key=lambda name: -weights[name] / (len(name) + 10))[:MAX_NAMES]
    return {name: round(weights[name], 4) for name in best}


def index(names: Iterable[str], in_view: str, max_chars: int) -> str:
    """Those that fit, without any that is part of the view or of an earlier one."""
    # Searching the view is most of the work. A name is usually a whole word of it, and never spans two.
    words = set(_NAME_CHARS.findall(in_view))
    seen, line = " ".join(words), ""
    for name in names:
        if len(line) + len(name) < max_chars and name not in words and name not in seen and name not in line:
            line += f"{name} "
    return " ".join(sorted(line.split()))


def _mentions(step: Step) -> Iterator[tuple[list[str], float]]:
    yield names_in(step.message.text), SAID
    for call in step.message.tool_calls:
        yield names_in(argument_text(call.arguments)), USED
        names = names_in(step.results[call.id].content)
        yield names, SHORT_RESULT_NAMES / max(SHORT_RESULT_NAMES, len(names))


def _values(arguments: object) -> Iterator[str]:
    waiting = [arguments]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        else:
            yield str(value)
