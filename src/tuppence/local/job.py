"""The input and result of one generate-score-repair call, and building the input from the config."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

from tuppence.core.calls import Prompt, Stop, Usage
from tuppence.core.checks import Check
from tuppence.core.messages import Json
from tuppence.local.config import Agreement, RefineConfig


@dataclass(frozen=True, slots=True)
class Variant:
    """How one candidate differs from the others."""

    name: str
    hint: str = ""
    temperature: float = 0.0
    top_p: float | None = None


@dataclass(frozen=True, slots=True)
class Recipe:
    variants: tuple[Variant, ...]
    agreement: Agreement
    short_answer_chars: int
    rubric: tuple[tuple[str, str], ...]
    """Each criterion's name and meaning. Empty when the model does not score itself."""
    pass_mark: float
    repair: bool
    repair_temperature: float
    show_draft: bool


@dataclass(frozen=True, slots=True)
class Job:
    prompt: Prompt
    """Its last user message already states the checks."""
    max_output_tokens: int
    """For each candidate."""
    checks: tuple[Check, ...]
    output_schema: Json | None
    recipe: Recipe

    @property
    def has_checks(self) -> bool:
        return bool(self.checks) or self.output_schema is not None


@dataclass(frozen=True, slots=True)
class Refined:
    text: str
    stop: Stop
    usage: Usage
    """Summed over the calls that ended. One that was cancelled reports none."""
    issues: tuple[str, ...]
    """The failed checks, or the rubric's issues when the score is under the pass mark."""
    score: float | None
    """None when it is unscored."""
    passed: bool
    """If false, the caller should escalate."""
    verified: bool
    """It passed, and a rule check backed it. A model's score of itself is not enough."""
    trace: tuple[str, ...]
    """Each decision in plain words."""


def make_job(
    config: RefineConfig,
    *,
    model_id: str,
    kind: str,
    preset: str | None,
    prompt: Prompt,
    max_output_tokens: int,
    checks: Sequence[Check],
    output_schema: Json | None,
) -> Job:
    """`checks` may hold the preset's own already; each is run once."""
    if prompt.tools:
        raise ValueError("A prompt with tools cannot be refined: its reply may be a call, not an answer.")
    chosen, switches = config.preset(preset, kind), config.switches(model_id)
    checks = (*checks, *(check for check in chosen.checks if check not in checks))
    rubric = tuple((name, meaning) for name, meaning in chosen.rubric.items() if meaning)
    rubric = rubric if config.enabled and switches.self_scoring else ()
    agreement: Agreement = chosen.agreement if config.enabled and switches.agreement else "off"
    can_judge = config.enabled and bool(checks or output_schema is not None or rubric or agreement != "off")
    candidates = (chosen.candidates or config.candidates) if can_judge else 1
    variants = tuple(
        Variant(name, style.hint if chosen.hints else "", style.temperature, style.top_p)
        for name, style in islice(cycle(config.styles.items()), candidates)
    )
    recipe = Recipe(
        variants=variants if candidates > 1 else (Variant("plain"),),
        agreement=agreement,
        short_answer_chars=config.short_answer_chars,
        rubric=rubric,
        pass_mark=config.pass_mark,
        repair=can_judge and bool(switches.repair),
        repair_temperature=config.repair_temperature,
        show_draft=bool(switches.show_draft),
    )
    return Job(prompt, max_output_tokens, checks, output_schema, recipe)
