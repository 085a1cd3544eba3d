"""The config of the check on "done". Its actions are in configs/phrases.yaml."""

from tuppence.config.values import Count, Names, Positive, Seconds, Share
from tuppence.core.requests import Name, Strict


class Action(Strict):
    verbs: Names
    """Words that ask for it, and name its tools."""
    done: Names
    """Words that say that it happened."""
    nouns: Names = ()
    """Names for what it leaves behind, which say so too."""
    ambiguous: bool = False
    """It can also be done to a text ("I added a line"), so it counts only with a file or a fitting tool."""


class JudgeConfig(Strict):
    kinds: Names = ("medium", "hard", "general")
    """Those whose work may be open-ended."""
    min_answer_chars: Count = 600
    """A shorter answer is not open-ended work."""
    min_calls: Count = 3
    """Work with fewer tool calls is not judged, unless the caller or the profile chose the kind."""
    pass_score: Share = 0.75
    """The least mean of completeness, accuracy and constraints that passes."""
    min_score: Share = 0.5
    """The least that any of the three may be."""
    input_chars: Positive = 16_000
    """All that a judge reads."""
    output_tokens: Positive = 500
    """The output limit of its verdict."""
    max_judges: Positive = 2
    """The first, and the stronger ones that replace it when it contradicts itself."""


class EvaluatorConfig(Strict):
    max_refusals: Positive = 2
    """This refusal goes to a person; those before it send the agent back."""
    parse_goals: bool = False
    """Have a model draw goals from every request that has tools and no goals."""
    max_calls: Positive = 300
    """The latest tool calls that are looked at, besides each tool's last success."""
    excerpt_chars: Positive = 1000
    """Of each call's arguments and result."""
    text_chars: Positive = 20_000
    """Of the request and of the answer; beyond this only their two ends."""
    proof_chars: Positive = 4_000_000
    """Of whole results, the latest first, in which goals' patterns are sought."""
    pattern_s: Seconds = 2
    """Processor time for all of a task's patterns."""
    judge: JudgeConfig
    """A model that scores open-ended work."""
    actions: dict[Name, Action]
    """What an answer may claim, by name."""
