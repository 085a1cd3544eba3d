"""Whether a step should wait for a cheaper route: the arithmetic, with the cache that waiting loses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial

from tuppence.config.settings import Model
from tuppence.core.calls import Usage
from tuppence.core.durations import DAY_S, show_duration
from tuppence.core.holds import OFF_PEAK, ORDINARY
from tuppence.core.money import show_nanousd
from tuppence.core.prices import Rates
from tuppence.core.text import count
from tuppence.providers.config import SlowRoute

MIN_SAVING = 0.05
"""The share of the next step's cost that waiting must save. Less is within the error of the estimate."""
MOST_STEPS = 8
"""Beyond so many, more steps change no decision."""
SPARE_S, SPARE_SHARE, STEP_S = 240, 0.03, 30
"""What is kept back for the ordinary route: so long, this share of the time that is left, and so long a step."""
PAST_THE_HOUR_S = 20
"""Off-peak is taken to begin this late, since the provider's clock decides."""


@dataclass(frozen=True, slots=True)
class Work:
    """What a task is expected still to need, in tokens."""

    prompt: int
    output: int
    """Of each step."""
    steps: int = 1
    """On average. Any number from one to twice this is taken to be as likely."""
    growth: int = 0
    """What each step adds to the prompt."""
    caches: bool = False
    """Whether the ordinary route would write its prompts to the cache."""
    cached: int = 0
    """The part of the prompt that is in the cache now."""

    def mean(self, cost: Callable[["Work"], int]) -> int:
        lengths = range(1, 2 * min(self.steps, MOST_STEPS))
        return sum(cost(replace(self, steps=steps)) for steps in lengths) // len(lengths)


@dataclass(frozen=True, slots=True)
class Prospect:
    now: float
    deadline_at: float
    queue_s: float = 0
    """How long the calls that are already waiting would take by the ordinary route."""
    chances: Mapping[str, float] = field(default_factory=dict)
    """By route, where it has lately failed: the chance that it answers in time."""


@dataclass(frozen=True, slots=True)
class Choice:
    route: str
    reason: str
    price_share: float = 1
    """The work's expected cost, as a share of what it costs at once."""
    send_at: float = 0
    """For off-peak hours."""
    send_by: float = 0
    give_up_at: float = 0


def choose(model: Model, work: Work, prospect: Prospect) -> Choice:
    left_s = prospect.deadline_at - prospect.now
    spare_s = SPARE_S + SPARE_SHARE * left_s + STEP_S * work.steps
    slack_s = left_s - spare_s - min(prospect.queue_s, left_s / 3)
    rates = _rates(model, work, prospect.now)
    at_once = work.mean(lambda each: _ordinary(model, each, rates, 0, work.cached))
    options = [
        *filter(None, [_off_peak(model, work, prospect.now, slack_s)]),
        *(
            option
            for name, route in model.traits.slow_routes.items()
            if (option := _slow(model, work, prospect, name, route, slack_s))
        ),
    ]
    if not (options and at_once):
        return _at_once(model, work, prospect, _why_none(model, prospect))
    cost, best = min(options, key=lambda option: option[0])
    steps = count(min(work.steps, MOST_STEPS), "step")
    sums = f"about {show_nanousd(cost)} for {steps}, against {show_nanousd(at_once)} at once"
    if at_once - cost < MIN_SAVING * _ordinary(model, replace(work, steps=1), rates, 0, work.cached):
        lost = " without the cache" * work.caches
        return _at_once(model, work, prospect, f"{_named(best.route)} would cost{lost} {sums}")
    reason = f"it waits for {_named(best.route)} at {_provider(model)}: {sums}"
    return Choice(best.route, reason, cost / at_once, best.send_at, best.send_by, best.give_up_at)


def _slow(
    model: Model, work: Work, prospect: Prospect, name: str, route: SlowRoute, slack_s: float
) -> tuple[int, Choice] | None:
    """The cheapest plan that sends the next steps by this route, and any others at once."""
    wait_s, chance = slack_s - route.cancel_s, prospect.chances.get(name, 1)
    if wait_s < route.least_s or not chance:
        return None
    factor, rates = 1 - chance * (1 - float(route.price_factor)), _rates(model, work, prospect.now)

    def cheapest(work: Work) -> int:
        plans, waited = [], 0
        for step in range(min(work.steps, max(1, int(wait_s // route.usual_s)))):
            waited += rates.cost_nanousd(Usage(input=work.prompt + step * work.growth, output=work.output))
            plans.append(round(factor * waited) + _ordinary(model, work, rates, step + 1, cached=0))
        return min(plans)

    give_up_at = prospect.now + wait_s
    # A call whose time only just allows the route still has some in which to join a wave.
    send_by = give_up_at - min(route.least_s, wait_s * 0.9)
    return work.mean(cheapest), Choice(name, "", send_by=send_by, give_up_at=give_up_at)


def _off_peak(model: Model, work: Work, now: float, slack_s: float) -> tuple[int, Choice] | None:
    rates_now, options = _rates(model, work, now), []
    for at in _price_changes(model, now):
        if at <= now + slack_s and (rates := _rates(model, work, at)) != rates_now:
            cached = work.cached if at - now < model.traits.cache_ttl_s else 0
            options.append(
                (work.mean(partial(_ordinary, model, rates=rates, first_step=0, cached=cached)), at)
            )
    return (min(options)[0], Choice(OFF_PEAK, "", send_at=min(options)[1])) if options else None


def _price_changes(model: Model, now: float) -> list[float]:
    """Within the next day."""
    today = datetime.fromtimestamp(now, UTC).date()
    hours = {hour for tariff in model.price.tariffs for hour in tariff.utc_hours or ()}
    times = (datetime.combine(today + timedelta(days), hour, UTC) for hour in hours for days in (0, 1))
    return [at.timestamp() + PAST_THE_HOUR_S for at in times if now < at.timestamp() <= now + DAY_S]


def _ordinary(model: Model, work: Work, rates: Rates, first_step: int, cached: int) -> int:
    """The cost of the steps from `first_step` on, each of which reads what the one before wrote to the cache."""
    cost = 0
    for step in range(first_step, work.steps):
        prompt = work.prompt + step * work.growth
        if work.caches and prompt >= model.traits.cache_min_tokens:
            read, cached = min(cached, prompt), prompt
            cost += rates.cost_nanousd(Usage(cache_write=prompt - read, cache_read=read, output=work.output))
        else:
            cost += rates.cost_nanousd(Usage(input=prompt, output=work.output))
    return cost


def _at_once(model: Model, work: Work, prospect: Prospect, why: str) -> Choice:
    now = _rates(model, work, prospect.now).output
    if any(_rates(model, work, at).output > now for at in _price_changes(model, prospect.now)):
        return Choice(OFF_PEAK, f"it goes at once, since these are off-peak hours at {_provider(model)}")
    return Choice(ORDINARY, f"it goes at once, since {why}")


def _why_none(model: Model, prospect: Prospect) -> str:
    routes, left_s = model.traits.slow_routes, prospect.deadline_at - prospect.now
    if not (routes or _price_changes(model, prospect.now)):
        return f"{model.name} has no cheaper route"
    if refused := [_named(name) for name in routes if prospect.chances.get(name) == 0]:
        return f"{_provider(model)} has just refused {refused[0]}"
    return (
        f"{show_duration(left_s)} is too short for a cheaper route"
        if left_s > 0
        else "its deadline has passed"
    )


def _rates(model: Model, work: Work, at: float) -> Rates:
    return model.price.rates(work.prompt, datetime.fromtimestamp(at, UTC))


def _named(route: str) -> str:
    return "off-peak hours" if route == OFF_PEAK else f"the {route} route"


def _provider(model: Model) -> str:
    return model.endpoint.name if model.endpoint else model.name
