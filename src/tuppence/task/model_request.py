"""A request to a model, before it is paid for."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Prompt, Sampling
from tuppence.core.holds import ORDINARY, HoldRequest, Role
from tuppence.core.messages import UserMessage
from tuppence.gateway import bounds
from tuppence.gateway.cache_use import ExpectedCache
from tuppence.gateway.model_calls import Bound
from tuppence.local.job import Job

MIN_OUTPUT_TOKENS = 128


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """A model call that has no hold yet."""

    role: Role
    model: Model
    prompt: Prompt
    size: bounds.Size
    output: bounds.Output
    keep_back_nanousd: int = 0
    job: Job | None = None
    """For a free local model: make several tries, and reply with the best."""
    expected_cache: ExpectedCache = field(default_factory=ExpectedCache)
    sampling: Sampling | None = None
    route: str = ORDINARY

    @property
    def bound(self) -> Bound:
        bound = Bound(self.role, self.model, self.size, self.output, route=self.route)
        return replace(bound, keep_back_nanousd=self.keep_back_nanousd, expected_cache=self.expected_cache)

    def hold(self, attempt_id: str, utc: datetime) -> HoldRequest:
        return self.bound.hold(attempt_id, utc)


def helper_request(role: Role, model: Model, rules: str, text: str, output_tokens: int) -> ModelRequest:
    return short_request(role, model, Prompt(rules, (UserMessage(text),)), output_tokens)


def short_request(role: Role, model: Model, prompt: Prompt, output_tokens: int) -> ModelRequest:
    output = bounds.Output(output_tokens, 0, min(output_tokens, MIN_OUTPUT_TOKENS))
    return ModelRequest(role, model, prompt, bounds.measure(prompt, model), output)
