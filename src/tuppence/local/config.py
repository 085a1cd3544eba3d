"""The config of generate-score-repair. Its presets are in configs/presets.yaml."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from tuppence.config.values import ConfigPaths, Positive, require_name
from tuppence.core.checks import Check, Checks, explain_invalid
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.requests import Name, Strict, Words


def _as_agreement(value: object) -> object:
    """YAML reads a bare `on` or `off` as a boolean."""
    return ("answer" if value else "off") if isinstance(value, bool) else value


def _in_one_line(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Words a bad check's error here, since the loader would look for its unknown key among a section's keys."""
    try:
        return validate(value)
    except ValidationError as error:
        raise ValueError(explain_invalid(error)) from None


Agreement: TypeAlias = Literal["off", "answer", "number"]
Candidates: TypeAlias = Annotated[int, Field(ge=1, le=8)]
Temperature: TypeAlias = Annotated[float, Field(ge=0, le=2)]


class Style(Strict):
    hint: Annotated[str, Field(max_length=500)] = ""
    """Text that is added to the candidate's prompt."""
    temperature: Temperature = 0.0
    """The candidate's sampling temperature."""
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    """The candidate's top-p; null leaves it to the engine."""


class Preset(Strict):
    checks: Annotated[Checks, WrapValidator(_in_one_line)] = ()
    """[Checks](checks.md) that are added to the task's own."""
    candidates: Candidates | None = None
    """The number of candidates; null uses `refine.candidates`."""
    hints: bool = True
    """Whether the styles' hints are used. Without them the candidates vary by sampling alone."""
    agreement: Annotated[Agreement, BeforeValidator(_as_agreement)] = "off"
    """`answer` compares short answers, and `number` the last number in each."""
    rubric: dict[Name, Words | None] = Field(default={}, max_length=8)
    """The criteria on which the model scores its own candidates, by name; null removes one."""


class Switches(Strict):
    """What is left unset stays as an earlier pattern had it."""

    self_scoring: bool | None = None
    """Whether the model scores its own candidates."""
    agreement: bool | None = None
    """Whether the model's candidates are compared with each other."""
    repair: bool | None = None
    """Whether the model repairs its best candidate."""
    show_draft: bool | None = None
    """Whether the repair prompt includes the faulty answer."""


class RefineConfig(Strict):
    enabled: bool = True
    """Whether to generate, score and repair; false makes one try, which is still checked."""
    python: ConfigPaths = ()
    """Files with functions marked @check."""
    candidates: Candidates = 3
    """Answers generated for a task, unless its preset says otherwise."""
    styles: Annotated[dict[Name, Style], Field(min_length=1, max_length=8)]
    """The hint and sampling of each candidate, in order; they repeat if there are more candidates."""
    pass_mark: Annotated[float, Field(ge=1, le=10)] = 6
    """The rubric score, out of 10, under which the best candidate is repaired."""
    repair_temperature: Temperature = 0.7
    """The temperature of the repair; at 0 a small model writes the same answer again."""
    short_answer_chars: Positive = 80
    """The longest answer that is compared for agreement; longer prose never agrees word for word."""
    presets: dict[Name, Preset]
    """How the candidates are judged, by name."""
    default_preset: Name = "answer"
    """The preset of a task that names none, and whose kind has none."""
    kinds: dict[Name, Name]
    """The preset of each kind of task."""
    models: dict[Name, Switches]
    """Switches by model id, with * as a wildcard and in any case; all are on until turned off."""

    @model_validator(mode="after")
    def _presets_exist(self) -> Self:
        named = {"default_preset": self.default_preset} | {f"kinds.{k}": v for k, v in self.kinds.items()}
        for key, name in named.items():
            require_name(key, "preset", name, self.presets)
        return self

    def preset(self, name: str | None, kind: str) -> Preset:
        """The preset that a task names, or else its kind's."""
        name = self.kinds.get(kind, self.default_preset) if name is None else name
        if name not in self.presets:
            raise InvalidRequest(f"preset: there is no preset {name!r:.80}; {suggest(name, self.presets)}")
        return self.presets[name]

    def switches(self, model_id: str) -> Switches:
        """A model's switches: all on, except as the matching patterns say. The last match wins."""
        found = dict.fromkeys(Switches.model_fields, True)
        for pattern, switches in self.models.items():
            if fnmatchcase(model_id.lower(), pattern.lower()):
                found |= switches.model_dump(exclude_none=True)
        return Switches(**found)


def preset_checks(config: RefineConfig, preset: str | None, kind: str) -> tuple[Check, ...]:
    """The checks that a preset adds to a task's own."""
    return config.preset(preset, kind).checks
