"""What a call really costs, and what to do about a costly one. The helper rates; this decides."""

from dataclasses import dataclass

from tuppence.config.schema import Config
from tuppence.core.journal.calibration import Action, Calibrated, Rating, ToolRecord
from tuppence.core.journal.state import TaskState
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.features.calibration.config import CalibrationConfig
from tuppence.features.calibration.exemptions import phase_share
from tuppence.tools.base import Tool


@dataclass(frozen=True, slots=True)
class CostlyCall:
    """A costly call, and the money at the time."""

    tool: str
    signature: str
    writes: bool
    price_nanousd: int
    success_rate: float
    spent_nanousd: int
    """What the task has spent."""
    left_nanousd: int
    """What is left of the task's budget or of the day's, whichever is less."""
    admitted: str | None
    """Why it must not be held back for its cost, if one of the rules in exemptions.py applies."""

    @property
    def affordable(self) -> bool:
        return self.price_nanousd <= self.left_nanousd


@dataclass(frozen=True, slots=True)
class Ruling:
    action: Action
    reason: str


def cost_nanousd(tool: Tool, record: ToolRecord, config: CalibrationConfig) -> int:
    """Money, latency over the threshold, and failures. Only the money is ever charged."""
    if record.calls < config.min_calls:
        return tool.cost_nanousd
    slowness = max(0, record.mean_s - config.slow_s) * to_nanousd(config.usd_per_s)
    return tool.cost_nanousd + round(slowness + record.failure_rate * to_nanousd(config.usd_per_failure))


def success_rate(record: ToolRecord, config: CalibrationConfig) -> float:
    return 1 - record.failure_rate if record.calls >= config.min_calls else 1


def last_rated(state: TaskState, signature: str, config: CalibrationConfig) -> Calibrated | None:
    """A recent entry for the same call, whose rating (or lack of one) is reused."""
    oldest = len(state.steps) - config.fresh_steps
    rated = (each for each in reversed(state.calibrations) if each.signature == signature)
    return next((each for each in rated if each.rated_step is not None and each.rated_step >= oldest), None)


def without_rating(costly: CostlyCall, state: TaskState, config: Config) -> Ruling | None:
    """The ruling, where nothing that a helper could say would change it."""
    if not costly.affordable and costly.writes:
        return Ruling("run", f"{_shortfall(costly)}; a write is not dropped, so the cap decides")
    if not costly.affordable and _earlier(state, costly.tool, "refuse"):
        return Ruling("run", f"{_shortfall(costly)}; the agent has been told so, and the cap decides")
    step = len(state.steps)
    for each in state.calibrations:
        if each.applied and (each.step, each.tool, each.action) == (step, costly.tool, "batch"):
            return Ruling("batch", each.reason)
    if costly.affordable and costly.admitted:
        return _go_ahead(costly, costly.admitted, state, config)
    return None


def rule(costly: CostlyCall, rating: Rating | None, state: TaskState, config: Config) -> Ruling:
    """Affordability first. A `cheaper` call in the rating has been checked."""
    if rating is None:
        return Ruling("run", "the helper gave no rating, so the call goes ahead as it would have")
    limits = config.calibration
    if not costly.affordable:
        return Ruling("downgrade" if rating.cheaper and not costly.admitted else "refuse", _shortfall(costly))

    rated = f"its benefit is rated {rating.benefit:.2f} and its necessity {rating.necessity:.2f}"
    if costly.success_rate < 1:
        rated += f", and {costly.success_rate:.0%} of its calls succeed"
    optional = rating.necessity < limits.necessary
    not_worth_it = optional and rating.benefit * costly.success_rate < limits.min_benefit
    if costly.writes:
        return _ask(rated, state, config) if not_worth_it else _go_ahead(costly, rated, state, config)
    if optional and rating.cheaper:
        return Ruling("downgrade", f"{rated}; {rating.cheaper.tool} is cheaper, and may do")
    if rating.when == "batch" and _can_batch(costly, state):
        return Ruling("batch", "one call could do the work of several")
    if not_worth_it:
        return Ruling("skip", rated)
    if optional and (why := _why_later(costly, rating, state, limits)):
        return Ruling("defer", f"{rated}; {why}")
    return _go_ahead(costly, rated, state, config)


def _why_later(costly: CostlyCall, rating: Rating, state: TaskState, config: CalibrationConfig) -> str | None:
    share = phase_share(state, config)
    if costly.price_nanousd and costly.spent_nanousd + costly.price_nanousd > share * state.most_nanousd:
        return f"only {share:.0%} of the budget may go this early in the task"
    deferred = any(each.signature == costly.signature for each in _earlier(state, costly.tool, "defer"))
    return "other work may make it needless" if rating.when == "later" and not deferred else None


def _go_ahead(costly: CostlyCall, why: str, state: TaskState, config: Config) -> Ruling:
    if costly.price_nanousd > config.calibration.ask_share * costly.left_nanousd:
        price, left = show_nanousd(costly.price_nanousd), show_nanousd(costly.left_nanousd)
        return _ask(f"it would take {price} of the {left} that is left; {why}", state, config)
    return Ruling("run", why)


def _ask(why: str, state: TaskState, config: Config) -> Ruling:
    unanswered = sum(answer.silent for answer in state.answers.values())
    if unanswered >= config.approvals.max_unanswered:
        return Ruling("refuse", f"{why}; it needs a person, and {unanswered} requests have gone unanswered")
    return Ruling("ask", why)


def _shortfall(costly: CostlyCall) -> str:
    return f"it costs {show_nanousd(costly.price_nanousd)}, and {show_nanousd(costly.left_nanousd)} is left"


def _can_batch(costly: CostlyCall, state: TaskState) -> bool:
    """The step calls the tool more than once, and the agent has not been asked to batch it before."""
    duplicates = state.steps[-1].duplicates
    calls = sum(call.name == costly.tool and call.id not in duplicates for call in state.pending)
    return calls > 1 and not _earlier(state, costly.tool, "batch")


def _earlier(state: TaskState, tool: str, action: Action) -> list[Calibrated]:
    """Rulings from steps before this one, whose results the agent has seen."""
    return [
        each
        for each in state.calibrations
        if each.applied and (each.tool, each.action) == (tool, action) and each.step < len(state.steps)
    ]
