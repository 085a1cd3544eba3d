"""The config of quotes."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Positive
from tuppence.core.requests import Strict


class QuotesConfig(Strict):
    history: Annotated[Positive, Field(le=2000)] = 300
    """A quote reads this many of the latest finished tasks of the kind."""
    min_tasks: Positive = 10
    """With fewer similar tasks, a quote's high figure is the hard maximum."""
    overhead_tokens: Positive = 600
    """With no similar tasks, instructions and tools are taken to add this much to the prompt."""
    step_tokens: Positive = 500
    """With no similar tasks, a step is taken to write this much."""
    tool_steps: Positive = 3
    """With no similar tasks, one that needs tools is taken to have this many steps."""
