"""The config of the loop guards. Their word lists are in configs/phrases.yaml."""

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
    """The count at which the agent is nudged."""
    stop_at: Repeats
    """The count at which the task is stopped."""

    @model_validator(mode="after")
    def _nudges_first(self) -> Self:
        if self.nudge_at >= self.stop_at:
            raise ValueError(f"nudge_at ({self.nudge_at}) should be below stop_at ({self.stop_at})")
        return self


class StreamGuardConfig(Strict):
    occurrences: Repeats = 3
    """A stream is cut when a sentence occurs this often with nothing new in between."""
    loose_occurrences: Repeats = 20
    """Replaces `occurrences` for list items and unpunctuated lines, or when only numbers are new."""
    min_words: Positive = 5
    """A sentence with fewer words may repeat freely."""
    min_han_chars: Positive = 8
    """In place of min_words for Chinese and Japanese."""
    max_sentence_chars: Annotated[int, Field(ge=100, le=10_000)] = 1000
    """A longer sentence is compared in parts of this length."""
    memory_sentences: Annotated[int, Field(ge=1, le=100_000)] = 1024
    """How many distinct sentences of a stream are remembered."""


class ReplyGuardConfig(Strict):
    corrections: Count = 3
    """How many flawed replies in a row are corrected; the next flaw stops the task."""
    promise_max_chars: Annotated[int, Field(ge=0, le=5000)] = 400
    """A longer reply is never taken for a mere promise to act."""
    echo_min_chars: Positive = 20
    """A shorter reply is never taken for an echo of the prompt."""
    system_echo_chars: Positive = 200
    """A reply that opens with this much of the system prompt is an echo."""
    openers: Phrases
    """Phrases that begin a promise to act."""
    adverbs: Phrases
    """Words that may stand between a promise's opener and its action."""
    actions: Phrases
    """The actions that a promise may name."""
    fillers: Phrases
    """Clauses that may stand beside a promise without making it an answer."""
    conditions: Phrases
    """Phrases by which a promise waits on the user or on a later time, which makes it an answer."""
    rework_words: Phrases
    """If the request or the system prompt holds one of these, the answer may equal the input."""
    compose_words: Phrases
    """If the request holds one of these, the answer may be words for someone else, promises included."""
    repeat_words: Phrases
    """If the request holds one of these, the answer may echo it."""
    syntax_words: Phrases
    """If the request holds one of these, tool-call syntax may be the answer."""
    call_markers: Phrases
    """How chat templates open a tool call."""
    thinking_tags: Phrases = ("think", "thinking", "thought", "reasoning")
    """The tags in which a model's thinking leaks into its text."""


class GuardsConfig(Strict):
    memory_steps: Repeats = 30
    """How far back a guard looks; no ladder may reach beyond it."""
    tried_calls: Positive = 6
    """How many distinct calls a nudge lists as already tried."""
    repeats: Ladder = Ladder(nudge_at=3, stop_at=5)
    """The same call with the same result, and no progress in between."""
    polling: Ladder = Ladder(nudge_at=15, stop_at=25)
    """Replaces the other ladders for tools that are declared as polling."""
    circling: Ladder = Ladder(nudge_at=5, stop_at=8)
    """Steps in a row with only known results, in whatever order."""
    failures: Ladder = Ladder(nudge_at=3, stop_at=5)
    """Steps in a row whose calls are all bad, broken, or repeats of one that failed."""
    misses: Ladder = Ladder(nudge_at=10, stop_at=25)
    """Steps in a row that guess, and get only errors or empty results."""
    learning: Ladder = Ladder(nudge_at=3, stop_at=8)
    """Replaces `failures` while the errors keep changing, as when an interface is worked out."""
    learning_errors: Repeats = 4
    """How many different errors select the `learning` ladder, ignoring numbers and the call's own words."""
    similar: Ladder = Ladder(nudge_at=3, stop_at=5)
    """Similar replies in a row, with no progress."""
    similar_share: Share = 0.8
    """Two replies count as similar when they share more than this of their text."""
    similar_chars: Annotated[int, Field(ge=1, le=5000)] = 500
    """How much of a reply is compared."""
    similar_lookback: Annotated[int, Field(ge=1, le=20)] = 3
    """How many earlier replies each reply is compared with."""
    shell_tools: Names = ("Bash",)
    """The tools that run commands."""
    shell_failures: Positive = 4
    """After this many failed commands in a row, other tools aside, the agent gets advice."""
    call_limits: dict[str, Count] = Field(default_factory=dict)
    """The most calls of a tool in a task, such as {web_search: 10}."""
    empty_results: Phrases
    """A read that returns only one of these found nothing."""
    stream: StreamGuardConfig
    """Cutting a reply that repeats itself."""
    replies: ReplyGuardConfig
    """Correcting a flawed reply."""

    @model_validator(mode="after")
    def _within_memory(self) -> Self:
        for name, value in self:
            if isinstance(value, Ladder) and value.stop_at >= self.memory_steps:
                raise ValueError(
                    f"{name}.stop_at ({value.stop_at}) should be below memory_steps ({self.memory_steps}); "
                    "raise memory_steps too"
                )
        return self
