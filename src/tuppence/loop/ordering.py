"""The next request to a model, with its size and its limits."""

from dataclasses import replace

from tuppence.config.settings import Model
from tuppence.core.calls import GREEDY
from tuppence.core.messages import UserMessage, portable
from tuppence.core.state import Opening, TaskState
from tuppence.local.job import make_job
from tuppence.loop.advising import top_lessons
from tuppence.loop.closing import closing_allowance_nanousd
from tuppence.loop.equipment import checks_for, checks_of, is_local, kit_for, profile_of
from tuppence.loop.orders import Order
from tuppence.loop.run import Run
from tuppence.policies import bounds
from tuppence.policies.caching import Warmth
from tuppence.prompt import layout
from tuppence.prompt.layers import Layers, stack


def opening_of(run: Run, model: Model | None = None) -> UserMessage:
    """The conversation's first message."""
    return user_message(run, run.state.opening, model)


def user_message(run: Run, turn: Opening, model: Model | None) -> UserMessage:
    checks, goals = (
        checks_for(run.config, turn.request, turn.plan.kind),
        turn.goals.goals if turn.goals else (),
    )
    context_first = model is not None and is_local(run, model) and bool(kit_for(run, model).tools)
    return layout.opening(
        turn.request, checks, turn.brief, model is not None and model.is_floor, goals, context_first
    )


def head_for(run: Run, model: Model) -> layout.Head:
    if model.name not in run.heads:
        kit, skills = kit_for(run, model), [*run.stock.skills.values()]
        layers = Layers(
            profile_of(run).instructions,
            kit,
            run.notes.texts,
            top_lessons(run),
            skills,
            is_local(run, model) and not model.is_floor,
        )
        stacked = stack(layers, run.config.prompt, model.context_tokens)
        checks = checks_for(run.config, run.state.opening.request, run.state.opening.plan.kind)
        fingerprint = layout.fingerprint(model, stacked.system, kit.specs, checks)
        run.heads[model.name] = layout.Head(stacked, kit, fingerprint)
    return run.heads[model.name]


def what_changed(state: TaskState, model: Model) -> str | None:
    """Why a new segment opens on the model that had the last."""
    if state.segment is None or state.segment.model != model.name:
        return None
    return "its instructions or tools changed" if state.segment.fingerprint else "its history was compacted"


def order_for(run: Run, model: Model) -> tuple[Order, str]:
    """The order, and the fingerprint of the segment that it belongs to."""
    state, head = run.state, head_for(run, model)
    system, tools, fingerprint = head.stack.system, head.kit.specs, head.fingerprint
    continues = state.segment is not None and state.segment.fingerprint == fingerprint
    history = state.history if continues else portable(state.history)
    prompt = layout.lay_out(system, opening_of(run, model), history, tools)
    if state.request.thread:
        prompt = replace(prompt, cache=True)
    if continues and (anchor := state.anchor) and anchor.usage.prompt:
        size = bounds.measure_growth(anchor.usage, history[anchor.index], history[anchor.index + 1 :])
    else:
        size = bounds.measure(prompt, model)
    output = _output(run, model, bool(tools))

    job = None
    if is_local(run, model) and not tools and not history:
        job = make_job(
            run.config.refine,
            model_id=model.id,
            kind=state.plan.kind,
            preset=state.request.preset,
            prompt=prompt,
            max_output_tokens=run.config.loop.answer_tokens,
            checks=checks_of(run),
            output_schema=state.request.output_schema,
        )
    keep_back = closing_allowance_nanousd(run) if tools else 0
    warmth = _warmth(state, model, continues, prompt.cache)
    sampling = GREEDY if is_local(run, model) else None
    return Order("main", model, prompt, size, output, keep_back, job, warmth, sampling), fingerprint


def _output(run: Run, model: Model, has_tools: bool) -> bounds.Output:
    config, traits = run.config.loop, model.traits
    thinks = traits.thinking_on is not None and (traits.thinks_with_tools or not has_tools)
    thinking = config.thinking_tokens if thinks and not is_local(run, model) else 0
    if overruns := run.state.overruns:
        # The least thinking, and more room for a model that thinks all the same.
        return bounds.Output((config.answer_tokens + thinking) * 2**overruns, 0, config.min_output_tokens)
    return bounds.Output(config.answer_tokens, thinking, config.min_output_tokens)


def _warmth(state: TaskState, model: Model, continues: bool, cached: bool) -> Warmth:
    if not cached:
        return Warmth()
    if not state.all_steps:
        return Warmth(cold="the first call, and no recent task had the same prefix")
    if not continues:
        return Warmth(cold=what_changed(state, model) or "the model changed", new_segment=True)
    return Warmth(state.all_steps[-1].usage.prompt, state.all_steps[-1].at, cold=None)
