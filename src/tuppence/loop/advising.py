"""Lessons, as a running task meets them. Only those that a person wrote or accepted reach a model."""

from collections.abc import Iterable
from dataclasses import replace

from tuppence.core.events import Decided, ToolFinished
from tuppence.core.lessons import GENERAL, MAX_LESSON_CHARS, Lesson, NewLesson
from tuppence.core.messages import ToolCall
from tuppence.core.text import shorten
from tuppence.loop.equipment import kit_for, profile_of
from tuppence.loop.results import Result
from tuppence.loop.run import Run
from tuppence.policies.lessons import calls_made, for_prefix, matching, mended_errors
from tuppence.policies.situation import Intent
from tuppence.providers.fields import arguments_object
from tuppence.store.changes import Change
from tuppence.store.lessons import Propose, Sight, blocking_lessons


def top_lessons(run: Run) -> str:
    """The block for the stable prefix."""
    if not run.lessons:
        return ""
    domains = {GENERAL, _domain(run), *map(str.casefold, profile_of(run).lessons)}
    top = for_prefix(run.lessons, domains, kit_for(run, None).tools, run.config.lessons.in_prefix)
    if not top or not _applies(run, f"the prompt holds {_named(top)}"):
        return ""
    return "\n".join(["Lessons from earlier work:", *(f"- {lesson.text}" for lesson in top)])


def blocked_by_lesson(run: Run, intent: Intent) -> Result | None:
    """Read afresh for each call, so that one that is added holds for tasks that are running."""
    if run.config.mode("lessons") == "off":
        return None
    blocking = matching(blocking_lessons(run.services.db), intent.name, intent.arguments)[:1]
    if not blocking or not _applies(run, f"{_named(blocking)} blocks this call to {intent.name}"):
        return None
    return Result(f"Not run: the operator forbids such calls. {blocking[0].text}", "refused", final=True)


def with_advice(run: Run, call: ToolCall, result: ToolFinished) -> ToolFinished:
    """A lesson is given again only once compaction has taken it out of view."""
    if not run.lessons or result.status == "refused":
        return result
    unseen = (each for each in run.lessons if not each.blocks and _key(each) not in run.state.visible)
    advice = matching(unseen, call.name, arguments_object(call.arguments))
    advice = advice[: run.config.lessons.advice_per_result]
    if not advice or not _applies(run, f"the result of {call.name} comes with {_named(advice)}"):
        return result
    lines = [result.shown or result.content, *(f"[Lesson: {lesson.text}]" for lesson in advice)]
    return replace(result, shown="\n".join(lines), shows=(*result.shows, *map(_key, advice)))


def proposed_lessons(run: Run) -> list[Change[object]]:
    """And a count for each accepted lesson that the task met. In shadow mode too, since neither reaches a model."""
    if run.config.mode("lessons") == "off":
        return []
    state, config = run.state, run.config.lessons
    calls = calls_made(state.steps) if run.lessons else ()
    met = {each.id for call in calls for each in matching(run.lessons, call.result.tool, call.arguments)}
    changes: list[Change[object]] = [Sight(id_, state.id) for id_ in sorted(met)]
    for mended in mended_errors(state.steps, config, run.scrub):
        text = shorten(mended.text.replace("\0", " "), MAX_LESSON_CHARS)
        lesson = NewLesson(text=text, domain=_domain(run), severity="low", tool=mended.tool)
        changes.append(Propose(lesson, mended.fingerprint, state.id, config.max_proposed))
    return changes


def _applies(run: Run, reason: str) -> bool:
    run.record(Decided("lessons", reason, applied := run.config.mode("lessons") == "on"))
    return applied


def _domain(run: Run) -> str:
    return (run.state.request.profile or run.state.plan.profile or GENERAL).casefold()


def _key(lesson: Lesson) -> str:
    return f"lesson:{lesson.id}"


def _named(lessons: Iterable[Lesson]) -> str:
    return ", ".join(f"lesson {lesson.id}" for lesson in lessons)
