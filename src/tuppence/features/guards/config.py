"""The shape of the `guards` section. Defaults and their meanings are in configs/guards.yaml."""

from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from tuppence.config.values import Count, Names, Positive, Share
from tuppence.core.requests import Strict


def _none_blank(phrases: tuple[str, ...]) -> tuple[str, ...]:
    if not all(phrase.strip() for phrase in phrases):
        raise ValueError("should hold no blank phrase, which would match everything")
    return phrases


Phrases: TypeAlias = Annotated[Names, AfterValidator(_none_blank)]
Repeats: TypeAlias = Annotated[int, Field(ge=2, le=1000)]


class Ladder(Strict):
    nudge_at: Repeats
    """The count at which the agent is nudged. Each ladder below has this key and the next."""
    stop_at: Repeats
    """The count at which the task is stopped."""

    @model_validator(mode="after")
    def _nudges_first(self) -> Self:
        if self.nudge_at >= self.stop_at:
            raise ValueError(f"nudge_at ({self.nudge_at}) should be below stop_at ({self.stop_at})")
        return self


class StreamGuardConfig(Strict):
    occurrences: Repeats
    loose_occurrences: Repeats
    min_words: Positive
    min_han_chars: Positive
    max_sentence_chars: Annotated[int, Field(ge=100, le=10_000)]
    memory_sentences: Annotated[int, Field(ge=1, le=100_000)]


class ReplyGuardConfig(Strict):
    corrections: Count
    promise_max_chars: Annotated[int, Field(ge=0, le=5000)]
    echo_min_chars: Positive
    system_echo_chars: Positive
    openers: Phrases
    adverbs: Phrases
    actions: Phrases
    fillers: Phrases
    conditions: Phrases
    rework_words: Phrases
    compose_words: Phrases
    repeat_words: Phrases
    syntax_words: Phrases
    call_markers: Phrases
    thinking_tags: Phrases


class GuardsConfig(Strict):
    memory_steps: Repeats
    tried_calls: Positive
    repeats: Ladder
    polling: Ladder
    circling: Ladder
    failures: Ladder
    misses: Ladder
    learning: Ladder
    learning_errors: Repeats
    similar: Ladder
    similar_share: Share
    similar_chars: Annotated[int, Field(ge=1, le=5000)]
    similar_lookback: Annotated[int, Field(ge=1, le=20)]
    shell_tools: Names
    shell_failures: Positive
    call_limits: dict[str, Count]
    empty_results: Phrases
    stream: StreamGuardConfig
    replies: ReplyGuardConfig

    @model_validator(mode="after")
    def _within_memory(self) -> Self:
        for name, value in self:
            if isinstance(value, Ladder) and value.stop_at >= self.memory_steps:
                raise ValueError(
                    f"{name}.stop_at ({value.stop_at}) should be below memory_steps ({self.memory_steps}); "
                    "raise memory_steps too"
                )
        return self
