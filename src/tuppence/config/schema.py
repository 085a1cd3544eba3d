"""The shape of a config. Defaults and their meanings are in configs/."""

from datetime import date
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, model_validator

from tuppence.config.calibrating import CalibrationConfig, LessonsConfig
from tuppence.config.classifying import ClassifierConfig, QuotesConfig
from tuppence.config.compaction import CompactionConfig
from tuppence.config.context import PromptConfig, SubagentsConfig
from tuppence.config.evaluating import EvaluatorConfig, ReviewConfig
from tuppence.config.guards import GuardsConfig
from tuppence.config.kinds import KindConfig
from tuppence.config.mcp import McpConfig, McpServers, SkillsConfig, WebConfig
from tuppence.config.operating import AlertsConfig, RetentionConfig, TelegramConfig, TracesConfig, VoiceConfig
from tuppence.config.profiles import ProfileConfig as ProfileConfig
from tuppence.config.proxy import ProxyConfig
from tuppence.config.refining import RefineConfig
from tuppence.config.routing import RolesConfig, RouterConfig
from tuppence.config.safety import (
    ApprovalsConfig,
    BreakersConfig,
    DeferralConfig,
    DegradationConfig,
    RetriesConfig,
)
from tuppence.config.search import SearchConfig
from tuppence.config.tool_options import ToolOptionsConfig
from tuppence.config.values import (
    Amount,
    ApiName,
    ConfigPaths,
    Count,
    Mode,
    ModeName,
    Names,
    Port,
    Positive,
    Seconds,
    Share,
    TierName,
    Url,
    Variable,
    Zone,
    require_name,
)
from tuppence.config.vllm import VLLM, VllmConfig
from tuppence.core.holds import Caps
from tuppence.core.messages import Json
from tuppence.core.money import to_nanousd
from tuppence.core.requests import Name, Strict


def _as_rates(value: object) -> object:
    return {"input": 0, "output": 0} if value == 0 and value is not False else value


class BudgetConfig(Strict):
    daily_usd: Amount
    monthly_usd: Amount | None
    timezone: Zone | None
    economy_share: Share
    daily_calls: Count | None
    surge_calls: Positive
    surge_s: Seconds

    @property
    def caps(self) -> Caps:
        monthly_usd = self.daily_usd * 31 if self.monthly_usd is None else self.monthly_usd
        return Caps(
            to_nanousd(self.daily_usd),
            to_nanousd(monthly_usd),
            self.timezone,
            self.daily_calls,
            self.surge_calls,
            self.surge_s,
        )


class ServerConfig(Strict):
    host: str
    port: Port
    dashboard_port: Port
    metrics_port: Port
    allowed_hosts: Names
    idle_exit_s: Seconds
    drain_s: Seconds
    loops: Annotated[int, Field(ge=1, le=64)]
    max_loops: Annotated[int, Field(ge=1, le=64)]
    spare_loop_idle_s: Seconds
    max_running: Annotated[int, Field(ge=1, le=5000)]
    max_queued: Count

    @property
    def url(self) -> str:
        """Where a client on this machine finds the service."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"


class LoopConfig(Strict):
    answer_tokens: Positive
    thinking_tokens: Count
    min_output_tokens: Positive
    closing_tokens: Positive
    closing_share: Share
    attempt_limit_s: Seconds
    max_crashes: Positive


class ToolsConfig(Strict):
    python: ConfigPaths
    polling: Names
    options: dict[Name, ToolOptionsConfig]
    timeout_s: Seconds
    max_output_chars: Positive
    max_stored_chars: Positive
    max_file_bytes: Positive
    bash_timeout_s: Seconds
    bash_max_timeout_s: Seconds
    bash_sandbox: bool
    bash_network: bool


class EmbeddedConfig(Strict):
    model: Annotated[str, Field(min_length=1)]
    quantize: str | None
    context_tokens: Positive
    max_output_tokens: Positive
    write_tools: bool
    idle_unload_s: Seconds


class Traits(Strict):
    """How one model on one provider must be spoken to. configs/traits.yaml sets them."""

    output_field: str = "max_tokens"
    """The request's field that caps output."""
    allowance_tokens: Count = 0
    """What a provider may add to a prompt: its chat template."""
    tool_allowance_tokens: Count = 0
    """What it may add besides when there are tools."""
    image_tokens: Positive = 1
    """The most that one image is taken to count for."""
    context_tokens: Positive = 1
    """The window of a model for which neither the config nor the price table gives one."""
    max_output_tokens: Positive = 1
    """The highest output limit of a model that sets none."""
    body: Json = Field(default_factory=dict)
    """Fields for every request."""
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
    cache_mark: Json | None = None
    """Fields that mark a block of the prompt for caching."""
    marks_last: bool = True
    """Whether the last block is marked too."""
    cache_ttl_s: Seconds = 300
    """How long a cached prompt lasts unused."""
    cache_min_tokens: Count = 1024
    """A shorter prompt is not cached."""
    cache_body: Json = Field(default_factory=dict)
    """Fields for a request that is to be cached."""
    one_off_body: Json = Field(default_factory=dict)
    """Fields for a request that is not."""
    thinking_on: Json | None = None
    """Fields that turn thinking on; null for a model that does not think."""
    thinking_off: Json = Field(default_factory=dict)
    """Fields that turn thinking off, or as far down as it goes."""
    must_think: bool = False
    """Whether it thinks even then, so that each hold leaves room for it."""
    min_thinking_tokens: Positive = 1024
    """The least thinking that it can be given."""
    thinks_with_tools: bool = True
    """Whether it can think in a request that has tools."""
    thinking_outside_limit: bool = False
    """Whether `output_field` leaves thinking out, so that the limit is split between the two."""
    efforts: dict[str, Positive] = Field(default_factory=dict)
    """The thinking tokens that each effort level stands for. `$effort` is the nearest."""
    replay_fields: Names = ()
    """Fields of a Chat reply that are sent back with it."""
    assistant_defaults: Json = Field(default_factory=dict)
    """Fields for each assistant message in a Chat history."""


class ProviderConfig(Strict):
    api: ApiName
    """Its protocol: `anthropic`, `openai-responses` or `openai-chat`."""
    base_url: Url | None = None
    """As that protocol's SDK takes it. Required, unless the key's variable is named for the protocol's maker."""
    api_key_env: Variable | None = None
    """The variable that holds the key. A model whose key is not set is skipped."""
    timeout_s: Seconds = 120
    """The longest silence. `loop.attempt_limit_s` bounds a whole request."""
    dialect: str | None = None
    """Whose rules in traits.yaml apply; null goes by its host, or else by its name."""
    traits: Traits = Field(default_factory=Traits)
    """Laid over what the rules in traits.yaml give. The defaults below are those of its first rule."""


class UsdPerMtok(Strict):
    input: Amount
    """For the prompt."""
    output: Amount
    """For the reply, thinking included."""
    cache_read: Amount | None = None
    """For what is read from the cache; null is the input price."""
    cache_write: Amount | None = None
    """For what is written to the cache; null is 1.25 times the input price."""


class ModelConfig(Strict):
    provider: Name
    """A name in `providers`."""
    id: Name | None = None
    """The provider's name for it; null is the model's own name."""
    context_tokens: Positive | None = None
    """Its window; null is taken from the price table, or else from the traits."""
    max_output_tokens: Positive | None = None
    """Its highest output limit; null is taken from the traits."""
    usd_per_mtok: Annotated[UsdPerMtok | None, BeforeValidator(_as_rates)] = None
    """Dollars for a million tokens; 0 is free, and null looks the price up."""
    tools: bool = True
    """Whether it can call them."""
    traits: Traits = Field(default_factory=Traits)
    """Laid over its provider's, with the same keys."""


class PriceOverride(Strict):
    table: str
    id: str
    checked: date
    context_tokens: Positive
    usd_per_mtok: UsdPerMtok


EMBEDDED = "embedded"
"""The name by which tiers refer to the embedded engine."""

GUARDS = ("repetition", "flawed_replies", "repeated_calls", "failing_steps", "similar_replies", "call_limit")
SAVINGS = ("compaction", "duplicate_read", "large_results")
JUDGEMENTS = (
    *("strong_rules", "classifier", "learned_choice", "exploration", "escalation", "downgrade", "pacing"),
    *("evaluator", "judge", "review", "calibration", "lessons", "profile_match"),
)
POLICIES = ("guards", *GUARDS, "breakers", "degradation", *SAVINGS, *JUDGEMENTS)


class Config(Strict):
    budget: BudgetConfig
    server: ServerConfig
    loop: LoopConfig
    retries: RetriesConfig
    deferral: DeferralConfig
    breakers: BreakersConfig
    degradation: DegradationConfig
    approvals: ApprovalsConfig
    tools: ToolsConfig
    embedded: EmbeddedConfig
    vllm: VllmConfig
    refine: RefineConfig
    guards: GuardsConfig
    proxy: ProxyConfig
    prompt: PromptConfig
    subagents: SubagentsConfig
    search: SearchConfig
    mcp: McpConfig
    web: WebConfig
    skills: SkillsConfig
    classifier: ClassifierConfig
    quotes: QuotesConfig
    compaction: CompactionConfig
    router: RouterConfig
    roles: RolesConfig
    evaluator: EvaluatorConfig
    review: ReviewConfig
    calibration: CalibrationConfig
    lessons: LessonsConfig
    telegram: TelegramConfig
    voice: VoiceConfig
    alerts: AlertsConfig
    traces: TracesConfig
    retention: RetentionConfig
    providers: dict[Name, ProviderConfig]
    models: dict[Name, ModelConfig]
    tiers: dict[TierName, Names]
    kinds: dict[Name, KindConfig]
    action_words: Names
    profiles: dict[Name, ProfileConfig]
    mcp_servers: McpServers
    policies: dict[str, ModeName]

    def mode(self, policy: str) -> Mode:
        """`guards` stands for every guard that is not set by its own name."""
        return self.policies.get(policy) or self.policies.get("guards" if policy in GUARDS else policy, "on")

    @property
    def secret_variables(self) -> dict[str, str]:
        """Those that are in use besides the providers', by the key that names each."""
        named = {
            "telegram.token_env": self.telegram.token_env if self.telegram.users else None,
            "voice.api_key_env": self.voice.api_key_env,
            "alerts.webhook_url_env": self.alerts.webhook_url_env,
            "traces.headers_env": self.traces.headers_env,
        }
        return {key: variable for key, variable in named.items() if variable}

    @model_validator(mode="after")
    def _names_are_known(self) -> "Config":
        for name, model in self.models.items():
            require_name(f"models.{name}.provider", "provider", model.provider, self.providers)
        for name in (EMBEDDED, VLLM):
            if name in self.models:
                raise ValueError(
                    f"models.{name}: that name is one of Tuppence's engines'; set {name}.model instead"
                )
        for tier, names in self.tiers.items():
            for name in names:
                require_name(f"tiers.{tier}", "model", name, [*self.models, EMBEDDED, VLLM])
        for role, name in self.roles:
            if name is not None:
                require_name(f"roles.{role}", "model", name, [*self.models, EMBEDDED, VLLM])
        for name, profile in self.profiles.items():
            require_name(f"profiles.{name}.kind", "kind", profile.kind or "general", self.kinds)
        if self.telegram.profile:
            require_name("telegram.profile", "profile", self.telegram.profile, self.profiles)
        for name in self.policies:
            require_name(f"policies.{name}", "policy", name, POLICIES)
        return self
