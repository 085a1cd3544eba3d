"""The sections of a config. Each is declared, with its defaults, in the config.py of its mechanism."""

from collections.abc import Iterable

from pydantic import Field, model_validator

from tuppence.agent.config import LoopConfig
from tuppence.config.gpu.config import VLLM, VllmConfig
from tuppence.config.values import Mode, ModeName, Names, TierName, require_name
from tuppence.core.requests import Name, Strict
from tuppence.features.approvals.config import ApprovalsConfig
from tuppence.features.calibration.config import CalibrationConfig
from tuppence.features.compaction.config import CompactionConfig
from tuppence.features.degradation.config import DegradationConfig
from tuppence.features.guards.config import GuardsConfig
from tuppence.features.lessons.config import LessonsConfig
from tuppence.features.memory.config import MemoryConfig
from tuppence.features.review.config import ReviewConfig
from tuppence.features.routing.config import ClassifierConfig, KindConfig, RolesConfig, RouterConfig
from tuppence.features.subagents.config import SubagentsConfig
from tuppence.features.verification.config import EvaluatorConfig
from tuppence.gateway.config import BreakersConfig, DeferralConfig, RetriesConfig
from tuppence.ledger.config import BudgetConfig
from tuppence.local.config import RefineConfig
from tuppence.local.embedded.config import EMBEDDED, EmbeddedConfig
from tuppence.messaging.config import (
    BOT,
    DEFAULT,
    WEBHOOK,
    AlertsConfig,
    PlaceConfig,
    PlaceName,
    TelegramConfig,
    VoiceConfig,
    default_places,
)
from tuppence.providers.config import ModelConfig, ProviderConfig
from tuppence.proxy.config import ProxyConfig
from tuppence.quotes.config import QuotesConfig
from tuppence.schedules.config import MAX_SCHEDULES, ScheduleConfig, ScheduleName
from tuppence.service.config import ServerConfig
from tuppence.task.config import ProfileConfig
from tuppence.task.prompt.config import PromptConfig
from tuppence.tools.builtin.config import WebConfig
from tuppence.tools.config import SkillsConfig, ToolsConfig
from tuppence.tools.mcp.config import McpConfig, McpServers
from tuppence.tools.search.config import SearchConfig
from tuppence.upkeep.config import RetentionConfig, TracesConfig
from tuppence.webhooks.config import HookConfig, HookName

GUARDS = ("repetition", "flawed_replies", "repeated_calls", "failing_steps", "similar_replies", "call_limit")
SAVINGS = ("compaction", "duplicate_read", "large_results", "deadline")
JUDGEMENTS = (
    *("strong_rules", "classifier", "learned_choice", "exploration", "escalation", "downgrade", "pacing"),
    *("ladder", "evaluator", "judge", "review", "calibration", "lessons", "profile_match"),
)
POLICIES = ("guards", *GUARDS, "breakers", "degradation", *SAVINGS, *JUDGEMENTS)


class Config(Strict):
    budget: BudgetConfig
    """The caps on spending."""
    server: ServerConfig
    """The service's address, and how much work it takes."""
    loop: LoopConfig
    """The limits of one step."""
    retries: RetriesConfig
    """Retrying a failed call."""
    deferral: DeferralConfig
    """Postponing a task while its models are down."""
    breakers: BreakersConfig
    """Circuit breakers, which pause calls to a failing model or tool."""
    degradation: DegradationConfig
    """Restricting one key's use of a profile when too many of its recent tool calls broke."""
    approvals: ApprovalsConfig
    """Calls that wait for a person."""
    tools: ToolsConfig
    """Built-in tools, and your own."""
    embedded: EmbeddedConfig
    """The small CPU model that answers when no better one is available."""
    vllm: VllmConfig
    """The GPU engine."""
    refine: RefineConfig
    """How a local model's answers are generated, scored and repaired."""
    guards: GuardsConfig
    """When an agent that is getting nowhere is nudged, and when it is stopped."""
    proxy: ProxyConfig
    """The OpenAI- and Anthropic-compatible endpoints."""
    prompt: PromptConfig
    """The size limit of each part of a prompt."""
    subagents: SubagentsConfig
    """The limits on handing work to subagents."""
    search: SearchConfig
    """How deferred tools are found."""
    mcp: McpConfig
    """The limits on every MCP server."""
    web: WebConfig
    """WebFetch and WebSearch."""
    skills: SkillsConfig
    """Instructions that an agent loads when it needs them."""
    classifier: ClassifierConfig
    """Guesses the tier that a prompt needs, when no rule decides."""
    quotes: QuotesConfig
    """Estimating what a task will cost."""
    compaction: CompactionConfig
    """How much of a result, and of a task's history, a model is sent."""
    router: RouterConfig
    """How a task's model is chosen."""
    roles: RolesConfig
    """The models for particular jobs, each by a name that need not be in a tier."""
    evaluator: EvaluatorConfig
    """Checking a task's claim that it is done."""
    review: ReviewConfig
    """Reviewing finished tasks."""
    calibration: CalibrationConfig
    """Weighing a costly tool call before it is made."""
    lessons: LessonsConfig
    """Advice from earlier tasks."""
    memory: MemoryConfig
    """[What is remembered](memory.md) for later tasks."""
    telegram: TelegramConfig
    """The Telegram bot."""
    voice: VoiceConfig
    """Transcribing voice notes sent to the Telegram bot."""
    alerts: AlertsConfig
    """Delivering alerts."""
    notify: dict[PlaceName, PlaceConfig] = Field(default_factory=dict)
    """The places to which results, questions and alerts can be sent, by name."""
    schedules: dict[ScheduleName, ScheduleConfig] = Field(default_factory=dict, max_length=MAX_SCHEDULES)
    """Tasks, watches and reminders that start by themselves, by name."""
    traces: TracesConfig
    """Sending tasks to an OpenTelemetry collector."""
    retention: RetentionConfig
    """How long old data is kept."""
    providers: dict[Name, ProviderConfig]
    """Where models are served, by name."""
    models: dict[Name, ModelConfig]
    """The models, by the names that tiers and roles use."""
    tiers: dict[TierName, Names]
    """The models of local, budget, standard and frontier; yours replace these whole."""
    kinds: dict[Name, KindConfig]
    """Kinds of task, by name."""
    action_words: Names
    """With one of these in its prompt, a task that is guessed to be of a text kind keeps its tools."""
    profiles: dict[Name, ProfileConfig]
    """A task's tools, limits and instructions, by name."""
    mcp_servers: McpServers = Field(default_factory=dict)
    """MCP servers by name, or the path of a JSON file with an mcpServers object; `disabled: true` skips one."""
    hooks: dict[HookName, HookConfig] = Field(default_factory=dict)
    """[Hooks](schedules.md#hooks) by name: a signed POST to /v1/hooks/NAME starts a task."""
    policies: dict[str, ModeName] = Field(default_factory=dict)
    """The mode of each policy by its name: on (the default), shadow or off."""

    def mode(self, policy: str) -> Mode:
        """`guards` stands for every guard that is not set by its own name."""
        return self.policies.get(policy) or self.policies.get("guards" if policy in GUARDS else policy, "on")

    @property
    def places(self) -> list[str]:
        """The names that a `notify` may hold."""
        built_in = [BOT] * bool(self.telegram.users) + [WEBHOOK] * self.alerts.has_webhook
        return [*self.notify, *built_in, DEFAULT]

    @property
    def default_places(self) -> list[str]:
        return default_places(self.notify, self.telegram, self.alerts)

    def require_places(self, key: str, names: Iterable[str] | None) -> None:
        """Raises ValueError. It does not repeat a name that may be an address with a secret in it."""
        for name in names or ():
            if name not in self.places:
                wrong = (
                    f"there is no place {name!r}"
                    if name.replace("-", "_").isidentifier()
                    else "that is no place"
                )
                raise ValueError(f"{key}: {wrong} in the config; choose from {', '.join(self.places)}")

    @property
    def secret_variables(self) -> dict[str, str]:
        """The secret environment variables in use, besides the providers', by the key that names each."""
        named = {
            "telegram.token_env": self.telegram.token_env if self.telegram.users else None,
            "voice.api_key_env": self.voice.api_key_env,
            "alerts.webhook_url_env": self.alerts.webhook_url_env,
            "web.search.api_key_env": self.web.search.key_variable,
            "traces.headers_env": self.traces.headers_env,
            **{f"notify.{name}.url_env": place.url_env for name, place in self.notify.items()},
        }
        named |= {f"hooks.{name}.secret_env": hook.secret_env for name, hook in self.hooks.items()}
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
        for name, place in self.notify.items():
            if place.telegram and not self.telegram.users:
                raise ValueError(
                    f"notify.{name}.telegram: it needs the bot, so list yourself in telegram.users"
                )
        default_places(self.notify, self.telegram, self.alerts)
        for name, hook in self.hooks.items():
            require_name(f"hooks.{name}.profile", "profile", hook.profile, self.profiles)
            self.require_places(f"hooks.{name}.notify", hook.notify)
        for name, schedule in self.schedules.items():
            self.require_places(f"schedules.{name}.notify", schedule.notify)
            if task := schedule.task:
                self.require_places(f"schedules.{name}.task.notify", task.notify)
                require_name(f"schedules.{name}.task.kind", "kind", task.kind or "general", self.kinds)
            if task and task.profile:
                require_name(f"schedules.{name}.task.profile", "profile", task.profile, self.profiles)
        for name in self.policies:
            require_name(f"policies.{name}", "policy", name, POLICIES)
        return self
