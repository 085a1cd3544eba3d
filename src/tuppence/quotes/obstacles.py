"""Why a task could not start now, which its quote should say before any figure."""

from collections.abc import Sequence
from datetime import datetime

from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Prompt
from tuppence.core.controls import DEFAULT_PROFILE, owned
from tuppence.core.journal.events import Planned
from tuppence.core.keys import Key
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.core.requests import TaskRequest
from tuppence.gateway import bounds
from tuppence.gateway.attempts import breakers_of
from tuppence.store.reader import Reader
from tuppence.task.prompt import layout


def obstacle(
    request: TaskRequest,
    plan: Planned,
    models: Sequence[str],
    reader: Reader,
    settings: Settings,
    key: Key | None,
    utc: datetime,
) -> str | None:
    conditions = reader.conditions()
    if conditions.overrides.paused:
        return "It could not start now: everything is paused. It would wait until the pause is lifted."
    profile = owned(request.profile or DEFAULT_PROFILE, key.name if key else None)
    for each in conditions.degraded:
        if (each.profile, each.level) == (profile, "paused"):
            return f"It could not start now: its profile is paused, because {each.reason}."
    barred = {breaker.target: breaker.cause for breaker in conditions.breakers if breaker.probe_at > utc}
    routed = [settings.models[name] for name in models]
    if not (usable := [model for model in routed if not barred.keys() & breakers_of(model)]):
        return "It could not start now: its models are not answering. It would wait until one does."
    needed = min(_first_call_nanousd(request, model, settings, utc) for model in usable)
    return _lack_of_money(request, plan, needed, reader, settings, key) if needed else None


def _first_call_nanousd(request: TaskRequest, model: Model, settings: Settings, utc: datetime) -> int:
    """The hold for the shortest reply that is worth paying for. Instructions and tools are estimated."""
    size = bounds.measure(Prompt("", (layout.opening(request, request.checks),)), model)
    overhead, least = settings.config.quotes.overhead_tokens, settings.config.loop.min_output_tokens
    # Where the provider does not count a prompt, its bytes are held.
    tokens = (
        size.estimate + overhead
        if model.traits.count_tokens
        else size.bound + overhead * bounds.BYTES_PER_TOKEN
    )
    hold = bounds.worst_case(
        "", "main", model, bounds.Size(tokens, tokens), bounds.Output(least, 0, least), utc
    )
    return hold.worst_nanousd(hold.min_output_tokens)


def _lack_of_money(
    request: TaskRequest, plan: Planned, needed: int, reader: Reader, settings: Settings, key: Key | None
) -> str | None:
    caps = settings.config.budget.caps
    shared = reader.budget(caps)
    wait = " It would wait for the next budget." * request.wait_for_budget
    if shared.used_up == "calls":
        return f"It could not start now: the day's limit on paid calls is reached.{wait}"
    periods = {"the month's budget": shared.month, "today's budget": shared}
    if key:
        own = reader.budget(caps, key)
        periods |= {"its key's budget for the month": own.month, "its key's budget for today": own}
    costs = f"its first call could cost {show_nanousd(needed)}"
    for name, period in periods.items():
        if (left := max(0, to_nanousd(period.cap_usd - period.spent_usd))) < needed:
            # A key is not told the operator's sums.
            amount = "less" if key and "key" not in name else show_nanousd(left)
            return f"It could not start now: {costs}, and {amount} is left of {name}.{wait}"
    if plan.ceiling_nanousd is None and plan.budget_nanousd < needed:
        return f"It could not start: {costs}, and its own budget is {show_nanousd(plan.budget_nanousd)}."
    if shared.used_up:
        whose = "today's" if shared.used_up == "day" else "the month's"
        return (
            f"It could not start now, or would stop at once: next to nothing is left of {whose} budget.{wait}"
        )
    return None
