"""The config of providers and models."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal, TypeAlias

from pydantic import BeforeValidator, Field

from tuppence.config.values import Amount, ApiName, Count, Names, Positive, Seconds, Url, Variable
from tuppence.core.calls import Stop
from tuppence.core.messages import Json
from tuppence.core.requests import Name, Strict

WordedCause: TypeAlias = Literal[
    "refusal", "bad_call", "no_credit", "bad_key", "too_long", "busy", "malformed"
]
"""The causes that an error's words can show. Of two that match, the earlier wins."""


def _as_rates(value: object) -> object:
    return {"input": 0, "output": 0} if value == 0 and value is not False else value


SlowApiName: TypeAlias = Literal["anthropic-batch", "openai-batch", "openai-background"]


class SlowRoute(Strict):
    api: SlowApiName
    """The route's protocol: `anthropic-batch`, `openai-batch` or `openai-background`."""
    price_factor: Annotated[Decimal, Field(gt=0, le=1)] = Decimal("0.5")
    """The route's price, as a share of the ordinary one."""
    usual_s: Seconds = 1800
    """How long the route takes on average."""
    least_s: Seconds = 600
    """The shortest wait for which the route is worth trying."""
    cancel_s: Seconds = 600
    """The longest that the provider takes to confirm a cancellation."""
    body: Json = Field(default_factory=dict)
    """Fields that are added to each request that goes by the route."""


class Traits(Strict):
    """How one model on one provider must be spoken to. configs/traits.yaml sets them."""

    output_field: str = "max_tokens"
    """The request's field that caps output."""
    allowance_tokens: Count = 0
    """The tokens that a provider may add to a prompt for its chat template."""
    tool_allowance_tokens: Count = 0
    """The further tokens that a provider may add to a prompt that has tools."""
    image_tokens: Positive = 1
    """The most that one image is taken to count for."""
    tool_image_tokens: Positive = 10_000
    """The same for a tool's or an attached image, which has been scaled to at most 2,000 pixels a side."""
    max_images: Count = 16
    """The most images that one request holds; 0 for a model that cannot see."""
    context_tokens: Positive = 1
    """The window of a model for which neither the config nor the price table gives one."""
    max_output_tokens: Positive = 1
    """The highest output limit of a model that sets none."""
    body: Json = Field(default_factory=dict)
    """Fields that are added to every request to the model."""
    count_tokens: bool = False
    """Whether the provider counts a prompt's tokens when asked."""
    price_tables: Names = ()
    """The sellers in genai-prices among whose models a price is sought. Left empty, the one at the provider's host."""
    reports_cost: bool = False
    """Whether `usage.cost` in a reply is the bill, in dollars. Otherwise it is ignored."""
    searches: bool = False
    """Whether the model searches by itself, for fees. It then needs a price under `proxy.worst_case_usd`."""
    surcharges: dict[str, dict[str, Decimal]] = Field(default_factory=dict)
    """Factors on the price, by a field of the reply's usage and its value."""
    hold_factor: Annotated[Decimal, Field(ge=1, le=100)] = Decimal(1)
    """A factor on every hold, for a surcharge that may apply unasked."""
    slow_routes: dict[Name, SlowRoute] = Field(default_factory=dict)
    """The provider's slower, cheaper routes, by name, for a task with a deadline."""
    cache_mark: Json | None = None
    """Fields that mark a block of the prompt for caching."""
    marks_last: bool = True
    """Whether the prompt's last block also gets the cache mark."""
    cache_ttl_s: Seconds = 300
    """How long a cached prompt lasts unused."""
    cache_min_tokens: Count = 1024
    """The shortest prompt that the provider caches."""
    cache_body: Json = Field(default_factory=dict)
    """Fields for a request that is to be cached."""
    one_off_body: Json = Field(default_factory=dict)
    """Fields for a request that is not to be cached."""
    thinking_on: Json | None = None
    """Fields that turn thinking on; null for a model that does not think."""
    thinking_off: Json = Field(default_factory=dict)
    """Fields that turn thinking off, or as far down as it goes."""
    must_think: bool = False
    """Whether the model thinks even with thinking turned off, so that each hold leaves room for it."""
    min_thinking_tokens: Positive = 1024
    """The smallest thinking budget that the model accepts."""
    thinks_with_tools: bool = True
    """Whether the model can think in a request that has tools."""
    thinking_outside_limit: bool = False
    """Whether `output_field` leaves thinking out, so that the limit is split between the two."""
    efforts: dict[str, Positive] = Field(default_factory=dict)
    """The thinking tokens that each effort level stands for. `$effort` is the nearest."""
    unbounded_tokens: Count = 0
    """Output that the provider may bill past its limit. Each hold leaves room for this much."""
    thinking_tags: Names = ()
    """The tags in which a Chat server may leave thinking in the text."""
    replay_fields: Names | None = None
    """Of the fields that a provider attaches to a Chat reply, those that go back with it; null is all."""
    assistant_defaults: Json = Field(default_factory=dict)
    """Fields for each assistant message in a Chat history."""
    call_defaults: Json = Field(default_factory=dict)
    """Fields for the first call of a Chat reply whose calls have nothing attached, such as another model's."""
    reply_before_user: str | None = None
    """An assistant message to put between a tool's result and a user's message, where Chat is refused without one."""
    refused_fields: Names = ()
    """Fields that are taken out of every request."""
    cuts_long_prompts: bool = False
    """Whether the server drops part of a prompt that is too long, and says nothing."""
    finish_reasons: dict[Stop, Names] = Field(default_factory=dict)
    """The provider's own finish reasons, by their meaning. They come before those that traits.yaml lists for all."""
    errors: dict[WordedCause, Names] = Field(default_factory=dict)
    """Phrases in the provider's errors, by their cause. They come before those that traits.yaml lists for all."""


class ProviderConfig(Strict):
    api: ApiName
    """The provider's protocol: `anthropic`, `openai-responses` or `openai-chat`."""
    base_url: Url | None = None
    """The URL as the protocol's SDK takes it. Required, unless the key's variable is named for the SDK's maker."""
    api_key_env: Variable | None = None
    """The variable that holds the key. A model whose key is not set is skipped."""
    timeout_s: Seconds = 120
    """The longest that the provider may be silent. `loop.attempt_limit_s` bounds a whole request."""
    dialect: str | None = None
    """Which provider's rules in traits.yaml apply; null goes by its host, or else by its name."""
    traits: Traits = Field(default_factory=Traits)
    """Traits that override those which the rules in traits.yaml give this provider."""


class UsdPerMtok(Strict):
    input: Amount
    """Dollars for a million tokens of the prompt."""
    output: Amount
    """Dollars for a million tokens of the reply, thinking included."""
    cache_read: Amount | None = None
    """Dollars for a million tokens read from the cache; null is the input price."""
    cache_write: Amount | None = None
    """Dollars for a million tokens written to the cache; null is 1.25 times the input price."""


class ModelConfig(Strict):
    provider: Name
    """The provider that serves the model, as named in `providers`."""
    id: Name | None = None
    """The provider's id for the model; null is the model's name in the config."""
    context_tokens: Positive | None = None
    """The model's context window; null is taken from the price table, or else from the traits."""
    max_output_tokens: Positive | None = None
    """The model's highest output limit; null is taken from the traits."""
    usd_per_mtok: Annotated[UsdPerMtok | None, BeforeValidator(_as_rates)] = None
    """Dollars for a million tokens; 0 is free, and null looks the price up."""
    tools: bool = True
    """Whether the model can call tools."""
    traits: Traits = Field(default_factory=Traits)
    """Traits that override those of the model's provider, with the same keys."""


class PriceOverride(Strict):
    table: str
    id: str
    checked: date
    context_tokens: Positive
    usd_per_mtok: UsdPerMtok
