"""A config once resolved: each model with its price, key and traits. This is what the actors are given."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from tuppence.config.gpu.memory_plan import Sizing
from tuppence.config.home import Home
from tuppence.config.mcp_servers import McpSetup
from tuppence.config.network import is_loopback
from tuppence.config.schema import Config
from tuppence.config.values import Api
from tuppence.core.keys import allows
from tuppence.core.prices import Price
from tuppence.core.requests import Tier
from tuppence.local.embedded.config import EMBEDDED
from tuppence.providers.config import Traits
from tuppence.task.config import ProfileConfig


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A provider, as its SDK needs it."""

    name: str
    api: Api
    base_url: str
    timeout_s: float
    api_key_env: str | None
    api_key: str | None = field(repr=False)


@dataclass(frozen=True)
class Model:
    name: str
    id: str
    endpoint: Endpoint | None
    """None for one of Tuppence's own engines."""
    price: Price
    context_tokens: int
    max_output_tokens: int
    tools: bool
    traits: Traits
    batches: bool = True
    """Whether its server runs overlapping requests together."""
    search_nanousd: int = 0
    """The most that its own searches add to a call."""

    @property
    def is_floor(self) -> bool:
        """Whether it is the embedded model, which answers only when nothing better can."""
        return self.name == EMBEDDED

    @property
    def max_images(self) -> int:
        """The most in one request. Tuppence's own engines take only text."""
        return self.traits.max_images if self.endpoint else 0

    @cached_property
    def basis(self) -> str:
        """A digest that changes with anything that a call's worst-case cost depends on."""
        return hashlib.sha256(repr(self).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Settings:
    home: Home
    path: Path | None
    config: Config
    models: dict[str, Model]
    """The usable models that are in some tier or role."""
    tiers: dict[Tier, tuple[str, ...]]
    warnings: tuple[str, ...]
    secrets: dict[str, str] = field(repr=False)
    """By the name of their environment variable, or by their place in the config."""
    vllm: Sizing | None = None
    """What the GPU engine runs, where `models` has it."""
    mcp: McpSetup = field(default_factory=McpSetup)
    worker: Path | None = None
    """The folder of the worker that runs the operator's Python. Without one, it runs in the calling process."""

    @property
    def skill_folders(self) -> tuple[Path, ...]:
        """Where skills are sought. Of two skills with one name, that in the earlier folder wins."""
        if self.config.skills.folders is not None:
            return self.config.skills.folders
        places = [*([self.path.parent] if self.path else []), self.home.path]
        return tuple(dict.fromkeys(place / "skills" for place in places))

    def limited_to(self, patterns: tuple[str, ...] | None) -> "Settings":
        """With only the models that a key may use."""
        if patterns is None:
            return self
        return self._with({name: model for name, model in self.models.items() if allows(patterns, name)})

    @cached_property
    def bases(self) -> dict[str, str]:
        """A digest of each part of the config that an alert may ask the operator to change."""
        proxy = hashlib.sha256(self.config.proxy.model_dump_json().encode()).hexdigest()[:16]
        return {"proxy": proxy} | {f"model:{name}": model.basis for name, model in self.models.items()}

    def is_local(self, model: Model) -> bool:
        """Free, and on this machine or on one that the operator has put in the local tier."""
        if model.endpoint is None:
            return True
        return model.price.is_free and (
            model.name in self.tiers["local"] or is_loopback(model.endpoint.base_url)
        )

    def models_at(self, model: Model) -> list[str]:
        """The names of this model and of the others at its provider."""
        others = (name for name, other in self.models.items() if other.endpoint == model.endpoint)
        return sorted({model.name, *others})

    @cached_property
    def local_only(self) -> "Settings":
        return self._with({name: model for name, model in self.models.items() if self.is_local(model)})

    def _with(self, models: dict[str, Model]) -> "Settings":
        tiers = {tier: tuple(name for name in names if name in models) for tier, names in self.tiers.items()}
        return replace(self, models=models, tiers=tiers)

    def profile(self, name: str | None) -> ProfileConfig | None:
        return ProfileConfig() if name is None else self.config.profiles.get(name)
