"""Keeps the images in a task's history within what its model takes. The journal keeps them all."""

import re
from collections.abc import Iterator

from tuppence.config.settings import Model
from tuppence.core.calls import Failure
from tuppence.core.journal.events import ImagesLimited
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import ToolResult
from tuppence.core.text import count, shorten
from tuppence.features.compaction.results import Recipient
from tuppence.gateway.attempts import DETAIL_CHARS
from tuppence.task.context import WithPrompt
from tuppence.task.prompt.images import image_limit

_ABOUT_IMAGES = re.compile(r"image|multi-?modal|vision\b", re.IGNORECASE)


async def limit_images(task: WithPrompt, model: Model) -> None:
    """Before each request to the main model. Half go at once, since each change loses the cache."""
    state, limit = task.state, image_limit(task.state, model)
    if state.images <= limit:
        return
    if not limit:
        why = "it refused them" if model.name in state.image_limits else "it takes only text"
        which = "of this conversation" if state.earlier_steps else "that tools returned"
        task.notice(f"{model.name} was not shown the images {which}, since {why}.")
        return
    attached = len(state.request.images)
    unseen = sum(len(result.images) for step in state.all_steps[-1:] for result in step.results.values())
    keep = min(room := max(0, limit - attached), max(room // 2, unseen, 1))
    recall = Recipient(model.context_tokens, task.prefix(model).toolset).recall
    reason = (
        f"{model.name} is sent at most {count(limit, 'image')}, so {state.images} became {attached + keep}"
    )
    task.record(ImagesLimited(reason, tuple(_rewrites(state, keep, recall)), earlier_turns=True))


def lower_image_limit(task: WithPrompt, model: Model, failure: Failure) -> bool:
    """After a failure: whether the model is worth asking again with fewer images.

    No table says which models can see, or how many images each host takes, and their errors differ.
    """
    sent = min(task.state.images, image_limit(task.state, model))
    if not sent or failure.maybe_billed or failure.rate_limited:
        return False
    if failure.cause == "bad_request" or (failure.cause == "too_long" and sent > 1):
        limit = sent // 2
    elif failure.cause == "busy" and _ABOUT_IMAGES.search(failure.detail):
        limit = 0  # Local servers answer 500 for a model that cannot see.
    else:
        return False
    # The task is about its attachments, so a model that refuses them gives way to another.
    if limit < (attached := len(task.state.request.images)):
        if sent <= attached and not _ABOUT_IMAGES.search(failure.detail):
            return False
        limit = attached if sent > attached else 0
    detail = shorten(task.scrub(failure.detail), DETAIL_CHARS)
    task.record(
        ImagesLimited(f"{model.name} refused {count(sent, 'image')}: {detail}", limits={model.name: limit})
    )
    return True


def _rewrites(state: TaskState, keep: int, recall: str) -> Iterator[tuple[int, int, str, int]]:
    """The results that lose images, so that the latest `keep` stay."""
    for number in range(len(state.all_steps), state.compacted.steps if state.compacted else 0, -1):
        for at in range(len(state.all_steps[number - 1].message.tool_calls), 0, -1):
            sent = state.history[state.index_of(number - 1) + at]
            assert isinstance(sent, ToolResult)
            if len(sent.images) > keep:
                how = f' Use {recall} with result="{number}.{at}" to see them.' * bool(recall and not keep)
                note = (
                    f"Only the first {count(keep, 'image')} shown."
                    if keep
                    else f"Images no longer shown.{how}"
                )
                yield number, at, f"{sent.content}\n[{note}]", keep
            keep = max(0, keep - len(sent.images))
