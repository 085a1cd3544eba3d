"""The config of routing. The packaged kinds are in configs/kinds.yaml."""

from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, Field

from tuppence.config.values import Amount, ConfigPath, Names, Positive, Share, StepLimit, TierName
from tuppence.core.messages import Json
from tuppence.core.patterns import usable_pattern
from tuppence.core.requests import Effort, Name, Strict


class StrongRule(Strict):
    tier: TierName = "standard"
    """The lowest tier that a matching task gets."""
    keywords: Names = ()
    """Words sought, in lower case, at each end of the prompt. A rule with no keywords and no patterns is off."""
    patterns: Annotated[Names, AfterValidator(lambda patterns: tuple(map(usable_pattern, patterns)))] = ()
    """Regular expressions sought at each end of the prompt."""
    min_matches: Positive = 1
    """How many matches make the rule apply."""


class ConfidenceConfig(Strict):
    follow_above: Share = 0.85
    """Above this confidence, the classifier's tier is taken as it is."""
    standard_from: Share = 0.6
    """From this confidence up to follow_above, a task gets at least the standard tier."""
    unsure_tier: TierName = "frontier"
    """The lowest tier that a task gets when the classifier's confidence is below standard_from."""


class LearningConfig(Strict):
    min_outcomes: Positive = 5
    """How many checked or rated tasks of a kind a model needs before its record counts."""
    min_quality: Annotated[float, Field(ge=1, le=5)] = 3
    """The mean quality of outcomes, from 1 to 5, below which a model is passed over."""
    latest_outcomes: Annotated[Positive, Field(le=10_000)] = 50
    """Only this many of the latest outcomes count, so that a model which changes is noticed. For rungs, a half-life."""
    max_age_days: Positive = 30
    """Older outcomes do not count, so that a model which did badly gets another try."""
    suggest_above: Share = 0.9
    """A rule is suggested when a cheap tier passes more than this share of a kind."""
    suggest_outcomes: Positive = 10
    """The fewest tasks on which a rule is suggested."""


class ExplorationConfig(Strict):
    share: Share = 0.1
    """The share of eligible tasks that try a cheaper model with too few outcomes."""
    daily_usd: Amount = Decimal("0.10")
    """The most that trials may spend in a day, within the cap."""
    max_task_usd: Amount = Decimal("0.50")
    """A task with a higher budget than this is never used for a trial."""


class EscalationConfig(Strict):
    stalled_steps: Positive = 3
    """More steps than this without progress escalate a task that `rules` or `tools` allows."""
    rules: Names = ()
    """A stalled task may escalate if it matched one of these strong rules."""
    tools: Names = ("*",)
    """A task may escalate if it stalled on one of these tools."""
    steps_ahead: Annotated[Positive, Field(le=1000)] = 3
    """How many further steps are priced when a change of model is weighed."""


class PacingConfig(Strict):
    days: Annotated[Positive, Field(le=366)] = 14
    """How many days of history the usual demand is taken from."""
    min_days: Positive = 3
    """With fewer days of use, nothing is held back."""


class CandidateConfig(Strict):
    router: Json | None = None
    """Laid over `router`."""
    kinds: Json | None = None
    """Laid over `kinds`."""
    roles: Json | None = None
    """Laid over `roles`."""
    classifier: Json | None = None
    """Laid over `classifier`."""
    policies: Json | None = None
    """Laid over `policies`."""
    tiers: dict[TierName, Names] | None = None
    """In place of `tiers`."""


class RouterConfig(Strict):
    strong: dict[Name, StrongRule]
    """Your rules, by name, for work that gets at least their tier, even late in the day's budget."""
    confidence: ConfidenceConfig
    """How far to trust the classifier, which is asked unless the kind is named, or is a text kind."""
    learning: LearningConfig
    """Choosing a model by its outcomes."""
    exploration: ExplorationConfig
    """Trying cheaper models."""
    escalation: EscalationConfig
    """Changing the model of a running task."""
    pacing: PacingConfig
    """Holding money back for the rest of the day."""
    candidate: CandidateConfig | None = None
    """Changes to try in shadow mode; see docs/config.md#policies."""


class RolesConfig(Strict):
    main: Name | None = None
    """The model that takes tasks in place of the one that their kind would get."""
    helper: Name | None = None
    """The model that calibrates, summarises and closes; by default the cheapest in any tier."""
    judge: Name | None = None
    """The model that scores answers; by default the cheapest that is not local, nor over one tier below the work."""
    extract: Name | None = None
    """The model that parses goals and facts; by default the helper."""

    def named(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, name in self if name))


class ClassifierConfig(Strict):
    model: ConfigPath | None = None
    """A file from `tuppence router train`; router.json in the home, if there is one."""
    weak_tier: TierName = "budget"
    """The tier of the trained router's weak model, unless `tiers` has a model of that name or id."""
    strong_tier: TierName = "frontier"
    """The tier of the trained router's strong model, unless `tiers` has a model of that name or id."""
    starter: bool = False
    """Where no trained model knows a prompt, ask one fitted to packaged examples; it reads only English."""
    starter_confidence: Share = 0.85
    """Below this confidence the starter says nothing, since its doubt is no sign of a hard task."""


class KindConfig(Strict):
    max_steps: StepLimit
    """The step limit of a task whose caller or profile names this kind, and sets no other."""
    budget_usd: Amount
    """The most that such a task may cost. For a guessed kind, a packaged figure is [where it starts](saving.md)."""
    default_tier: TierName = "budget"
    """Where its tasks start, until outcomes move them. Packaged keywords never raise a task above `budget`."""
    tier: TierName | None = None
    """A fixed tier for this kind, which neither outcomes nor the classifier overrule."""
    effort: Effort | None = None
    """How hard its tasks' models think: none, low (the default), medium or high."""
    text: bool = False
    """Whether its tasks need no tools unless something shows otherwise."""
    keywords: Names = ()
    """The words by which the kind is guessed. A phrase counts for more than a word."""
