"""Which lessons a task is told, which match a call, and which its corrected errors suggest."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from fnmatch import fnmatchcase
from json import dumps

from tuppence.core.journal.conversation import Step
from tuppence.core.journal.events import ToolFinished
from tuppence.core.messages import Json
from tuppence.core.text import shorten
from tuppence.features.lessons.config import LessonsConfig
from tuppence.features.lessons.views import SEVERITIES, Lesson
from tuppence.providers.fields import arguments_object

ERROR_CHARS = 120
ARGUMENT_CHARS = 70
COMPARED_CHARS = 300
MAX_ERRORS = 50
"""The most errors of one task that are examined."""

_WORD = re.compile(r"\w+")


def for_prefix(
    lessons: Iterable[Lesson], domains: Collection[str], tools: Collection[str], limit: int
) -> list[Lesson]:
    """A changed prefix loses every task's cache. So a count weighs only when it doubles, and the order is by age."""
    fitting = [
        lesson
        for lesson in lessons
        if lesson.domain in domains
        and (lesson.tool is None or any(fnmatchcase(tool, lesson.tool) for tool in tools))
    ]
    return sorted(sorted(fitting, key=_rank)[:limit], key=lambda lesson: lesson.id)


def matching(lessons: Iterable[Lesson], tool: str, arguments: Json) -> list[Lesson]:
    """The most severe first. Arguments are read as `name=value`, whatever their letter case and spacing."""
    about = [lesson for lesson in lessons if lesson.tool and fnmatchcase(tool, lesson.tool)]
    text = _flat(arguments) if any(lesson.contains for lesson in about) else ""
    return sorted((each for each in about if all(phrase in text for phrase in each.contains)), key=_rank)


def _rank(lesson: Lesson) -> tuple[int, int, int]:
    return -SEVERITIES.index(lesson.severity), -lesson.count.bit_length(), lesson.id


def _flat(arguments: Json) -> str:
    pending: list[tuple[str, object]] = [*arguments.items()]
    lines: list[str] = []
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending += value.items()
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            pending += ((name, item) for item in value)
        else:
            # A list of words may be a command line, so it is read both whole and item by item.
            items = [*map(_plain, value if isinstance(value, list) else [value])]
            lines += {f"{name}={text}" for text in (" ".join(items), *items)}
    return "\n".join(" ".join(line.casefold().split()) for line in lines)


def _plain(value: object) -> str:
    return value if isinstance(value, str) else dumps(value)


@dataclass(frozen=True, slots=True)
class FinishedCall:
    """A call that has its result."""

    step: int
    arguments: Json
    result: ToolFinished
    wrote: bool


@dataclass(frozen=True, slots=True)
class CorrectedError:
    tool: str
    text: str
    fingerprint: str
    """The same for the same mistake and remedy, whatever the particulars."""


def calls_made(steps: Sequence[Step]) -> list[FinishedCall]:
    """Those that another tool answered are left out, since their arguments were not its own."""
    return [
        FinishedCall(number, arguments_object(call.arguments), result, call.id in step.started)
        for number, step in enumerate(steps)
        for call in step.message.tool_calls
        if (result := step.results.get(call.id)) and result.tool == call.name
    ]


def corrected_errors(
    steps: Sequence[Step], config: LessonsConfig, scrub: Callable[[str], str]
) -> list[CorrectedError]:
    """`scrub` takes secrets out of arguments, before a cut could leave half of one."""
    if not any(result.status == "error" for step in steps for result in step.results.values()):
        return []
    found = {each.fingerprint: each for each in _corrections(calls_made(steps), config, scrub)}
    return [*found.values()][: config.proposals_per_task]


def _corrections(
    calls: Sequence[FinishedCall], config: LessonsConfig, scrub: Callable[[str], str]
) -> Iterator[CorrectedError]:
    for failed in [call for call in calls if call.result.status == "error"][:MAX_ERRORS]:
        last_step, tool = failed.step + config.fixed_within_steps, failed.result.tool
        later = [
            call for call in calls if failed.step < call.step <= last_step and call.result.status == "ok"
        ]
        fixed = max(
            (call for call in later if call.result.tool == tool),
            key=lambda call: _likeness(failed, call),
            default=None,
        )
        if fixed is None or _likeness(failed, fixed) < config.alike:
            continue
        names = failed.arguments | fixed.arguments
        changed = sorted(name for name in names if failed.arguments.get(name) != fixed.arguments.get(name))
        writes = [call.result.tool for call in later[: later.index(fixed)] if call.wrote]
        error = shorten(failed.result.content, ERROR_CHARS)
        if changed:
            wrong, right = (
                shorten(scrub(_arguments_text(call.arguments, changed)), ARGUMENT_CHARS)
                for call in (failed, fixed)
            )
            text = f'{tool} with {wrong} failed: "{error}". It worked with {right}.'
        elif writes:
            text = f'{tool} failed: "{error}". The same call worked after a call to {writes[-1]}.'
        else:
            continue
        kind = (tool, _general_words(error, failed.arguments), changed or writes[-1])
        yield CorrectedError(tool, text, hashlib.sha256(dumps(kind).encode()).hexdigest())


def _likeness(one: FinishedCall, other: FinishedCall) -> float:
    """Of the values alone, since all calls to a tool share the names. Adding an argument changes nothing."""
    if one.arguments.items() <= other.arguments.items():
        return 1
    texts = [
        " ".join(_plain(call.arguments[name])[:COMPARED_CHARS] for name in sorted(call.arguments)).casefold()
        for call in (one, other)
    ]
    return SequenceMatcher(None, texts[0][:COMPARED_CHARS], texts[1][:COMPARED_CHARS], False).ratio()


def _arguments_text(arguments: Json, names: Collection[str]) -> str:
    given = {name: arguments[name] for name in names if name in arguments}
    return dumps(given, ensure_ascii=False) if given else f"no {', '.join(names)}"


def _general_words(error: str, arguments: Json) -> list[str]:
    """What an error says, without its numbers and the call's own words."""
    own = set(_WORD.findall(_flat(arguments)))
    words = set(_WORD.findall(error.casefold())) - own
    return sorted(word for word in words if not any(map(str.isdigit, word)))
