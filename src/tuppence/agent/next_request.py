"""Building the next request to the main model: its prompt, size and output limits."""

from dataclasses import replace
from typing import Protocol

from tuppence.agent import hooks
from tuppence.config.settings import Model
from tuppence.core.calls import GREEDY
from tuppence.core.journal.conversation import Opening
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import Message, UserMessage, images_dropped, portable
from tuppence.features.closing.hooks import closing_allowance_nanousd
from tuppence.gateway import bounds
from tuppence.gateway.cache_use import ExpectedCache
from tuppence.local.job import make_job
from tuppence.task.context import Context, WithTools
from tuppence.task.effort import can_think, thinking_tokens
from tuppence.task.model_request import ModelRequest
from tuppence.task.profiles import checks_for, checks_of, is_local, profile_of
from tuppence.task.prompt import layout
from tuppence.task.prompt.images import image_limit, with_attached_images, without_images
from tuppence.task.prompt.layers import Layers, system_prompt


class _Task(WithTools, Protocol):
    def prefix(self, model: Model) -> layout.Prefix: ...


def user_message(task: WithTools, turn: Opening, model: Model | None) -> UserMessage:
    checks = checks_for(task.config, turn.request, turn.plan.kind)
    goals = turn.goals.goals if turn.goals else ()
    context_first = model is not None and is_local(task, model) and bool(task.toolset(model).tools)
    message = layout.opening(
        turn.request, checks, turn.brief, model is not None and model.is_floor, goals, context_first
    )
    return message if turn.shows_images else images_dropped(message)


def build_prefix(task: WithTools, model: Model) -> layout.Prefix:
    toolset, skills = task.toolset(model), [*task.catalogue.skills.values()]
    added = "\n\n".join(filter(None, (hook(task) for hook in hooks.SYSTEM_PROMPT)))
    is_small = is_local(task, model) and not model.is_floor
    layers = Layers(profile_of(task).instructions, toolset, task.notes.texts, added, skills, is_small)
    system = system_prompt(layers, task.config.prompt, model.context_tokens)
    checks = checks_for(task.config, task.state.opening.request, task.state.opening.plan.kind)
    return layout.Prefix(system, toolset, layout.fingerprint(model, system.system, toolset.specs, checks))


def what_changed(state: TaskState, model: Model) -> str | None:
    """Why a new segment opens although the model is the same. None if the model changed."""
    if state.segment is None or state.segment.model != model.name:
        return None
    return "its instructions or tools changed" if state.segment.fingerprint else "its history was compacted"


def next_request(task: _Task, model: Model) -> tuple[ModelRequest, str]:
    """The request, and the fingerprint of the segment that it belongs to."""
    state, prefix = task.state, task.prefix(model)
    system, tools, fingerprint = prefix.stack.system, prefix.toolset.specs, prefix.fingerprint
    continues = state.segment is not None and state.segment.fingerprint == fingerprint
    history = state.history if continues else portable(state.history)
    first: Message = user_message(task, state.opening, model)
    if state.images and image_limit(state, model):
        first, *history = with_attached_images((first, *history), task.db)
    elif state.images:
        first, *history = without_images((first, *history))
    prompt = layout.lay_out(system, first, history, tools)
    if state.request.thread:
        prompt = replace(prompt, cache=True)
    if continues and (anchor := state.anchor) and anchor.usage.prompt:
        size = bounds.measure_growth(anchor.usage, history[anchor.index], history[anchor.index + 1 :], model)
    else:
        size = bounds.measure(prompt, model)
    output = _output(task, model, bool(tools))

    job = None
    if is_local(task, model) and not tools and not history and not state.images:
        job = make_job(
            task.config.refine,
            model_id=model.id,
            kind=state.plan.kind,
            preset=state.request.preset,
            prompt=prompt,
            max_output_tokens=task.config.loop.answer_tokens,
            checks=checks_of(task),
            output_schema=state.request.output_schema,
        )
    keep_back = closing_allowance_nanousd(task) if tools else 0
    expected_cache = _expected_cache(state, model, continues, prompt.cache)
    sampling = GREEDY if is_local(task, model) else None
    request = ModelRequest("main", model, prompt, size, output, keep_back, job, expected_cache, sampling)
    return request, fingerprint


def _output(task: Context, model: Model, has_tools: bool) -> bounds.Output:
    config, route = task.config.loop, task.state.route
    effort = (route.ladder[0].effort if route and route.ladder else None) or task.state.plan.effort
    if not can_think(model, has_tools, task.settings):
        thinking = 0
    elif effort is None and config.thinking_tokens is not None:
        thinking = config.thinking_tokens
    else:
        thinking = thinking_tokens(effort or "low", model)
    if overruns := task.state.overruns:
        # The least thinking, and more room for a model that thinks all the same.
        return bounds.Output((config.answer_tokens + thinking) * 2**overruns, 0, config.min_output_tokens)
    return bounds.Output(config.answer_tokens, thinking, config.min_output_tokens)


def _expected_cache(state: TaskState, model: Model, continues: bool, cached: bool) -> ExpectedCache:
    if not cached:
        return ExpectedCache()
    if not state.all_steps:
        return ExpectedCache(cold="the first call, and no recent task had the same prefix")
    if not continues:
        return ExpectedCache(cold=what_changed(state, model) or "the model changed", new_segment=True)
    return ExpectedCache(state.all_steps[-1].usage.prompt, state.all_steps[-1].at, cold=None)
