"""Whether a request is about a later time, which keeps its tools and shows a small model `Schedule`."""

import re

from tuppence.core.journal.state import TaskState
from tuppence.task.evidence.actions import read_request, sentences
from tuppence.task.keywords import ends_of

_DAYS = r"(?:mon|tues|wednes|thurs|fri|satur|sun)day"
_UNITS = r"(?:second|sec|minute|min|hour|hr|day|week|fortnight|month|quarter|year)"
_NUMBER = (
    r"(?:\d+|an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|half an?|a few)"
)
_CLEAR = re.compile(
    r"\bremind\b(?! (?:me|us) (?:what|who|how|why|which|where)\b)"
    r"|\b(?:set|add|create|make|cancel|delete|remove|stop|list|move|change|my)\b.{0,30}\b(?:reminder|alarm)s?\b"
    r"|(?:^|[.,;] |\b(?:please|and|you) )(?:re)?schedule\b|\b(?:my|cancel|stop|list)\b.{0,30}\bschedules?\b"
    rf"|\b(?:every|each) (?:other |{_NUMBER} )?(?:{_UNITS}|{_DAYS}|morning|evening|afternoon|night|week ?(?:day|end))"
    r"|\b(?:nudge|ping|poke|wake|alert|notify) (?:me|us)\b|\bkeep (?:an eye|watch)\b"
    r"|\b(?:tell|message|text|warn|let) (?:me|us) (?:know )?"
    r"(?:when(?:ever)?|as soon as|once|before|at \d\w*|in \d+|tomorrow(?!['’])|tonight(?!['’]))\b"
    r"|recuérda|recuerda|recordatorio|rappelle|erinner|lembre|ricordami|promemoria|herinner|напом"
    r"|提醒我|每天|每周|每小时|每月|定时|リマインド|毎日|毎朝|毎週|cada (?:día|mañana|hora|semana)"
    r"|chaque (?:jour|matin|heure|semaine)|tous les (?:jours|matins)|jede[nr]? (?:tag|morgen|stunde|woche)"
    r"|ogni (?:giorno|mattina)|todos os dias|кажд(?:ый|ое|ую) (?:день|утро|час|неделю)"
)
_POSSIBLE = re.compile(
    r"\b(?:tomorrow|tonight|later|hourly|daily|nightly|weekly|monthly|weekdays|recurring|cron|reminders?|schedules?"
    rf"|watch|monitor|in {_NUMBER} {_UNITS}s?|(?:on|next|this) (?:{_DAYS}s?|evening|afternoon)|next {_UNITS}"
    rf"|at (?:\d\d?(?:[:.]\d\d|\s?[ap]m)|noon|midnight|{_NUMBER} o'clock))\b|明天|今晚|稍后"
)


def asks_for_later(prompt: str, clearly: bool = False) -> bool:
    """Text that is quoted or pasted does not count."""
    text = ends_of(prompt)
    if not (_CLEAR.search(text) or (not clearly and _POSSIBLE.search(text))):
        return False
    request = read_request(text, {})
    if request.about_text:
        return bool(_CLEAR.search(next(iter(sentences(request.instruction)), "")))
    return bool(_CLEAR.search(request.instruction) or (not clearly and _POSSIBLE.search(request.instruction)))


def speaks_of_later(state: TaskState) -> bool:
    """Once true in a thread it stays so, which keeps the cache."""
    said = (state.opening.request.prompt, state.request.prompt, *(text for _, text in state.said))
    return any(map(asks_for_later, said))


def may_schedule(state: TaskState) -> bool:
    return state.origin.is_person and not (state.plan.delegation or state.request.batch)
