"""A kind of task. The packaged ones are in configs/kinds.yaml."""

from tuppence.config.values import Amount, Names, StepLimit, TierName
from tuppence.core.requests import Strict


class KindConfig(Strict):
    max_steps: StepLimit
    """The limit of a task whose caller or profile names this kind, and sets no other."""
    budget_usd: Amount
    """The most that such a task may cost. For a guessed kind, a packaged figure is [where it starts](routing.md)."""
    default_tier: TierName = "budget"
    """Where its tasks start, until outcomes move them. Packaged keywords never raise a task above `budget`."""
    tier: TierName | None = None
    """A rule, which neither outcomes nor the classifier overrule."""
    text: bool = False
    """Whether its tasks need no tools unless something shows otherwise."""
    keywords: Names = ()
    """By which the kind is guessed. A phrase counts for more than a word."""
