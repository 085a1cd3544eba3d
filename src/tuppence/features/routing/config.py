"""Defaults and their meanings are in configs/routing.yaml."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tuppence.config.values import Amount, ConfigPath, Names, Positive, Share, StepLimit, TierName
from tuppence.core.messages import Json
from tuppence.core.patterns import usable_pattern
from tuppence.core.requests import Name, Strict


class StrongRule(Strict):
    tier: TierName = "standard"
    """The least that matching work gets."""
    keywords: Names = ()
    """Sought, in lower case, at each end of the prompt. A rule with no keywords and no patterns is off."""
    patterns: Annotated[Names, AfterValidator(lambda patterns: tuple(map(usable_pattern, patterns)))] = ()
    """Regular expressions, sought in the same way."""
    min_matches: Positive = 1
    """How many matches make the rule apply."""


class ConfidenceConfig(Strict):
    follow_above: Share
    standard_from: Share
    unsure_tier: TierName


class LearningConfig(Strict):
    min_outcomes: Positive
    min_quality: Annotated[float, Field(ge=1, le=5)]
    latest_outcomes: Annotated[Positive, Field(le=10_000)]
    max_age_days: Positive
    suggest_above: Share
    suggest_outcomes: Positive


class ExplorationConfig(Strict):
    share: Share
    daily_usd: Amount
    max_task_usd: Amount


class EscalationConfig(Strict):
    stalled_steps: Positive
    rules: Names
    tools: Names
    steps_ahead: Annotated[Positive, Field(le=1000)]


class PacingConfig(Strict):
    days: Annotated[Positive, Field(le=366)]
    min_days: Positive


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
    confidence: ConfidenceConfig
    learning: LearningConfig
    exploration: ExplorationConfig
    escalation: EscalationConfig
    pacing: PacingConfig
    candidate: CandidateConfig | None


class RolesConfig(Strict):
    main: Name | None
    helper: Name | None
    judge: Name | None
    extract: Name | None

    def named(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, name in self if name))


class ClassifierConfig(Strict):
    model: ConfigPath | None
    weak_tier: TierName
    strong_tier: TierName
    starter: bool
    starter_confidence: Share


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
