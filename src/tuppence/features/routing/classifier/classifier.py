"""Guessing the tier that a prompt needs, for when no rule decides."""

import logging
from dataclasses import dataclass

from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError
from tuppence.core.requests import TIERS, Tier
from tuppence.features.routing.classifier.model import RouterModel, home_model, load_model
from tuppence.features.routing.classifier.starter import packaged_starter

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Guess:
    tier: Tier
    confidence: float
    """The chance that `tier` is the right one."""
    reason: str


class Classifier:
    """Asks the trained model, and then the starter. A model file that cannot be used is a `ConfigError`."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._config = settings.config.classifier
        self._path = self._config.model or home_model(settings.home)
        self._version = self._version_on_disk()
        self._model = self._load()
        self._starter = packaged_starter() if self._config.starter else None

    def classify(self, prompt: str) -> Guess | None:
        """Blocks for a few milliseconds. None means that the prompt is unlike anything it knows."""
        self._refresh()
        return self._by_outcomes(prompt) or self._by_examples(prompt)

    def _by_outcomes(self, prompt: str) -> Guess | None:
        if (model := self._model) is None:
            return None
        row = model.read(prompt)
        if row.familiarity < model.space.min_familiarity:
            return None
        loses = model.heads[model.weak].chance(row)
        reason = (
            f"recorded outcomes give {model.strong} a {loses:.0%} chance of doing better than {model.weak}"
        )
        if loses > 0.5:
            return Guess(self._tier_of(model.strong) or self._config.strong_tier, loses, reason)
        return Guess(self._tier_of(model.weak) or self._config.weak_tier, 1 - loses, reason)

    def _by_examples(self, prompt: str) -> Guess | None:
        if self._starter is None or (chances := self._starter.chances(prompt)) is None:
            return None
        guesses = (
            Guess("frontier", chances.hard, "it reads like the examples of hard requests"),
            Guess("standard", 1 - chances.easy, "it reads like the examples of requests that are not easy"),
            Guess("budget", chances.easy, "it reads like the examples of easy requests"),
        )
        return next((guess for guess in guesses if guess.confidence > self._config.starter_confidence), None)

    def _tier_of(self, name: str) -> Tier | None:
        settings = self._settings
        for tier in TIERS:
            if any(name in (other, settings.models[other].id) for other in settings.tiers.get(tier, ())):
                return tier
        return None

    def _refresh(self) -> None:
        if (version := self._version_on_disk()) != self._version:
            self._version = version
            try:
                self._model = self._load()
            except ConfigError as error:
                log.warning("The classifier goes on as it was: %s", error)

    def _load(self) -> RouterModel | None:
        return load_model(self._path) if self._version or self._config.model else None

    def _version_on_disk(self) -> tuple[int, int, int] | None:
        try:
            stat = self._path.stat()
        except OSError:
            return None
        return stat.st_ino, stat.st_mtime_ns, stat.st_size
