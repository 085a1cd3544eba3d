"""Shows, enforces and proposes lessons in a task. Only those that a person wrote or accepted reach a model."""

from collections.abc import Iterable
from dataclasses import replace

from tuppence.config.modes import applies
from tuppence.core.journal.events import Ended, ToolFinished
from tuppence.core.messages import ToolCall
from tuppence.core.text import shorten
from tuppence.features.lessons.policy import calls_made, corrected_errors, for_prefix, matching
from tuppence.features.lessons.store import CountMatch, ProposeLesson, blocking_lessons, list_lessons
from tuppence.features.lessons.views import GENERAL, MAX_LESSON_CHARS, Lesson, NewLesson
from tuppence.providers.fields import arguments_object
from tuppence.store.changes import Change
from tuppence.task.context import Context, WithTools
from tuppence.task.profiles import profile_of
from tuppence.task.result import Result
from tuppence.task.situation import Intent


def top_lessons(task: WithTools) -> str:
    """The block for the stable prefix."""
    if not _lessons(task):
        return ""
    domains = {GENERAL, _domain(task), *map(str.casefold, profile_of(task).lessons)}
    top = for_prefix(_lessons(task), domains, task.toolset(None).tools, task.config.lessons.in_prefix)
    if not top or not applies(task, "lessons", f"the prompt holds {_named(top)}"):
        return ""
    return "\n".join(["Lessons from earlier work:", *(f"- {lesson.text}" for lesson in top)])


def blocked_by_lesson(task: Context, intent: Intent) -> Result | None:
    """Read afresh for each call, so that one that is added holds for tasks that are running."""
    if task.config.mode("lessons") == "off":
        return None
    blocking = matching(blocking_lessons(task.db), intent.name, intent.arguments)[:1]
    if not blocking or not applies(task, "lessons", f"{_named(blocking)} blocks this call to {intent.name}"):
        return None
    return Result(f"Not run: the operator forbids such calls. {blocking[0].text}", "refused", final=True)


def with_advice(task: Context, call: ToolCall, result: ToolFinished) -> ToolFinished:
    """A lesson is given again only once compaction has taken it out of view."""
    if not _lessons(task) or result.status == "refused":
        return result
    unseen = (each for each in _lessons(task) if not each.blocks and _key(each) not in task.state.visible)
    advice = matching(unseen, call.name, arguments_object(call.arguments))
    advice = advice[: task.config.lessons.advice_per_result]
    if not advice or not applies(task, "lessons", f"the result of {call.name} comes with {_named(advice)}"):
        return result
    lines = [result.shown or result.content, *(f"[Lesson: {lesson.text}]" for lesson in advice)]
    return replace(result, shown="\n".join(lines), shows=(*result.shows, *map(_key, advice)))


def proposed_lessons(task: Context, _: Ended) -> list[Change[object]]:
    """Also counts the accepted lessons that matched. It runs in shadow mode too, as neither reaches a model."""
    if task.config.mode("lessons") == "off":
        return []
    state, config = task.state, task.config.lessons
    calls = calls_made(state.steps) if _lessons(task) else ()
    met = {each.id for call in calls for each in matching(_lessons(task), call.result.tool, call.arguments)}
    changes: list[Change[object]] = [CountMatch(id_, state.id) for id_ in sorted(met)]
    for corrected in corrected_errors(state.steps, config, task.scrub):
        text = shorten(corrected.text.replace("\0", " "), MAX_LESSON_CHARS)
        lesson = NewLesson(text=text, domain=_domain(task), severity="low", tool=corrected.tool)
        changes.append(ProposeLesson(lesson, corrected.fingerprint, state.id, config.max_proposed))
    return changes


def _lessons(task: Context) -> list[Lesson]:
    """As they stood when the task was taken up."""
    if task.config.mode("lessons") == "off":
        return []
    return task.memo("lessons", lambda: list_lessons(task.db, "accepted"))


def _domain(task: Context) -> str:
    return (task.state.request.profile or task.state.plan.profile or GENERAL).casefold()


def _key(lesson: Lesson) -> str:
    return f"lesson:{lesson.id}"


def _named(lessons: Iterable[Lesson]) -> str:
    return ", ".join(f"lesson {lesson.id}" for lesson in lessons)
