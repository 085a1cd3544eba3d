"""The shape of a config. Defaults and their meanings are in configs/."""

from pydantic import model_validator

from tuppence.agent.config import LoopConfig
from tuppence.config.gpu.config import VLLM, VllmConfig
from tuppence.config.values import (
    Mode,
    ModeName,
    Names,
    TierName,
    require_name,
)
from tuppence.core.requests import Name, Strict
from tuppence.features.approvals.config import ApprovalsConfig
from tuppence.features.calibration.config import CalibrationConfig
from tuppence.features.compaction.config import CompactionConfig
from tuppence.features.degradation.config import DegradationConfig
from tuppence.features.guards.config import GuardsConfig
from tuppence.features.lessons.config import LessonsConfig
from tuppence.features.review.config import ReviewConfig
from tuppence.features.routing.config import ClassifierConfig, KindConfig, RolesConfig, RouterConfig
from tuppence.features.subagents.config import SubagentsConfig
from tuppence.features.verification.config import EvaluatorConfig
from tuppence.gateway.config import BreakersConfig, DeferralConfig, RetriesConfig
from tuppence.ledger.config import BudgetConfig
from tuppence.local.config import RefineConfig
from tuppence.local.embedded.config import EMBEDDED, EmbeddedConfig
from tuppence.messaging.config import AlertsConfig, TelegramConfig, VoiceConfig
from tuppence.providers.config import ModelConfig, ProviderConfig
from tuppence.proxy.config import ProxyConfig
from tuppence.quotes.config import QuotesConfig
from tuppence.service.config import ServerConfig
from tuppence.task.config import ProfileConfig as ProfileConfig
from tuppence.task.prompt.config import PromptConfig
from tuppence.tools.builtin.config import WebConfig
from tuppence.tools.config import SkillsConfig, ToolsConfig
from tuppence.tools.mcp.config import McpConfig, McpServers
from tuppence.tools.search.config import SearchConfig
from tuppence.upkeep.config import RetentionConfig, TracesConfig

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
