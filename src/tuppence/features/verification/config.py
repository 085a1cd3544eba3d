"""The config of the check on "done". Its actions are in configs/phrases.yaml."""

from tuppence.config.values import Count, Names, Positive, Seconds, Share
from tuppence.core.requests import Name, Strict


class Action(Strict):
    verbs: Names
    """Words that ask for the action, and name its tools."""
    done: Names
    """Words that say that the action happened."""
    nouns: Names = ()
    """Names for what the action leaves behind, which also say that it happened."""
    ambiguous: bool = False
    """The action can also be done to a text ("I added a line"), so it counts only with a file or a fitting tool."""


class JudgeConfig(Strict):
    kinds: Names = ()
    """The kinds of task whose open-ended work is judged. None is by default, since judges have shown no gain."""
    min_answer_chars: Count = 600
    """A shorter answer is not judged as open-ended work."""
    min_calls: Count = 3
    """Work with fewer tool calls is not judged, unless the caller or the profile chose the kind."""
    pass_score: Share = 0.75
    """The least mean of completeness, accuracy and constraints that passes."""
    min_score: Share = 0.5
    """The least that passes for each of completeness, accuracy and constraints."""
    input_chars: Positive = 16_000
    """The most that a judge reads."""
    output_tokens: Positive = 500
    """The output limit of a judge's verdict."""
    max_judges: Positive = 2
    """The most judges asked about one answer; a stronger one replaces one that contradicts itself."""


class EvaluatorConfig(Strict):
    max_refusals: Positive = 2
    """After this many refused answers the task goes to a person; earlier refusals send the agent back."""
    parse_goals: bool = False
    """Have a model draw goals from every request that has tools and no goals."""
    max_calls: Positive = 300
    """How many of the latest tool calls are looked at, besides each tool's last success."""
    excerpt_chars: Positive = 1000
    """How much of each call's arguments and result is read."""
    text_chars: Positive = 20_000
    """How much of the request and of the answer is read; of a longer one, only the start and the end."""
    proof_chars: Positive = 4_000_000
    """How much of the tool results, the latest first, is searched for goals' patterns."""
    pattern_s: Seconds = 2
    """Processor time for all of a task's patterns."""
    judge: JudgeConfig
    """A model that scores open-ended work."""
    actions: dict[Name, Action]
    """What an answer may claim, by name."""
