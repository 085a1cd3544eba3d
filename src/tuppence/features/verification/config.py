"""Defaults and their meanings are in configs/evaluating.yaml."""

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
    kinds: Names
    min_answer_chars: Count
    min_calls: Count
    pass_score: Share
    min_score: Share
    input_chars: Positive
    output_tokens: Positive
    max_judges: Positive


class EvaluatorConfig(Strict):
    max_refusals: Positive
    parse_goals: bool
    max_calls: Positive
    excerpt_chars: Positive
    text_chars: Positive
    proof_chars: Positive
    pattern_s: Seconds
    judge: JudgeConfig
    actions: dict[Name, Action]
