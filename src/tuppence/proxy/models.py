"""Finding the models that may answer a caller's request, by name or by routing."""

from collections.abc import Iterator
from dataclasses import replace

from tuppence.config.resolver import Unbounded, resolve_model
from tuppence.config.settings import Model, Settings
from tuppence.config.values import Api
from tuppence.core.controls import Overrides
from tuppence.core.errors import suggest
from tuppence.core.keys import Key, allows
from tuppence.core.messages import UserMessage
from tuppence.core.requests import TIERS, TaskRequest, Tier
from tuppence.core.text import shorten
from tuppence.features.routing.request import RouteRequest, RouterPort
from tuppence.gateway import bounds
from tuppence.providers.config import ModelConfig
from tuppence.proxy.bounds import has_images
from tuppence.proxy.errors import Refusal, bad_request
from tuppence.proxy.request import PATHS, ProxyRequest
from tuppence.task.keywords import ends_of
from tuppence.task.roles import rank_of

AUTO = "auto"
ROUTED = (AUTO, *TIERS)
MAX_KNOWN = 1000


class ModelCatalogue:
    """The config's models, and any other that a provider in use sells at a listed price."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._known: dict[tuple[str, Api], Model] = {}

    def names(self, key: Key | None) -> list[str]:
        settings, patterns = self.settings, key.models if key else None
        own = [name for name in settings.config.models if self._is_usable(name)]
        models = [name for name in dict.fromkeys((*settings.models, *own)) if allows(patterns, name)]
        return [AUTO, *(tier for tier, names in settings.tiers.items() if {*names} & {*models}), *models]

    def named(self, request: ProxyRequest) -> Model:
        model = self.find(request.model, request.api, request.key)
        if not can_take(model, request):
            path = PATHS[model.endpoint.api if model.endpoint else "openai-chat"]
            raise bad_request(
                f"model: {model.name} takes such a request only at {path}, and no images or `n` by translation"
            )
        return model

    def sells(self, name: str) -> bool:
        try:
            return bool(self.find(name, "openai-chat", None))
        except Refusal:
            return False

    def find(self, name: str, api: Api, key: Key | None) -> Model:
        if (place := (name, api)) not in self._known:
            try:
                found = next(self._matches(*place), None)
            except Unbounded as error:
                raise bad_request(str(error).removeprefix("models."), "unbounded_cost") from None
            if found is None:
                problem = f"there is no model {shorten(name, 80)!r} with a price and a key"
                raise Refusal(404, "model_not_found", f"{problem}; {suggest(name, self.names(key))}")
            self._known = {place: found} if len(self._known) >= MAX_KNOWN else self._known | {place: found}
        model = self._known[place]
        if key and not key.may_use(model.name):
            raise Refusal(403, "forbidden", f"this key may not use {model.name}")
        return model

    def _is_usable(self, name: str) -> bool:
        try:
            return self._resolve(name, None) is not None
        except Unbounded:
            return False

    def _matches(self, name: str, api: Api) -> Iterator[Model]:
        settings, models = self.settings, self.settings.config.models
        if name in settings.models and settings.models[name].endpoint is None:
            yield settings.models[name]
        by_id = sorted(
            (each for each in models if models[each].id == name), key=lambda each: each not in settings.models
        )
        yield from filter(None, (self._resolve(each, api) for each in ([name] if name in models else by_id)))
        for provider in dict.fromkeys(m.endpoint.name for m in settings.models.values() if m.endpoint):
            model = self._resolve(name, api, ModelConfig(provider=provider)) if 0 < len(name) <= 200 else None
            if model:
                yield model

    def _resolve(self, name: str, api: Api | None, unlisted: ModelConfig | None = None) -> Model | None:
        config = self.settings.config
        config = config.model_copy(update={"models": {name: unlisted}}) if unlisted else config
        provider = config.providers[provider_name := config.models[name].provider]
        try:
            model = resolve_model(name, config, self.settings.secrets)
            if model.traits.price_tables == ("openai",) and api and "anthropic" not in (api, provider.api):
                # OpenAI itself speaks both of its protocols.
                providers = {**config.providers, provider_name: provider.model_copy(update={"api": api})}
                model = resolve_model(
                    name, config.model_copy(update={"providers": providers}), self.settings.secrets
                )
        except Unbounded:
            raise
        except ValueError:
            return None
        return (
            model if model.endpoint and (model.endpoint.api_key or not model.endpoint.api_key_env) else None
        )


def passes_through(model: Model, request: ProxyRequest) -> bool:
    return model.endpoint is not None and model.endpoint.api == request.api


def can_take(model: Model, request: ProxyRequest) -> bool:
    return passes_through(model, request) or (
        request.api == "openai-chat" and request.choices == 1 and not has_images(request)
    )


def is_above(model: Model, tier: Tier | None, settings: Settings) -> bool:
    """Whether a forced tier forbids the model. One that a caller named may be in no tier."""
    if tier is None:
        return False
    known = replace(settings, models=settings.models | {model.name: model})
    return rank_of(model.name, known) > TIERS.index(tier) or (
        tier == "local" and not settings.is_local(model)
    )


async def routed(
    request: ProxyRequest, settings: Settings, router: RouterPort, day_used: float, overrides: Overrides
) -> tuple[list[Model], str]:
    """By the caller's latest words, as a task would be. Returns the reason too."""
    words = next((each.text for each in reversed(request.messages) if isinstance(each, UserMessage)), "")
    tier = next((tier for tier in TIERS if tier == request.model), None)
    plan = await router.plan(TaskRequest(prompt=ends_of(words).replace("\0", "").strip() or "-", tier=tier))
    has_tools, kind = request.has_tools, settings.config.kinds.get(plan.kind)
    plan = replace(
        plan, needs_tools=has_tools, text_only=bool(kind and kind.text and not has_tools), profile=None
    )
    unfit = frozenset(name for name, model in settings.models.items() if not can_take(model, request))
    needs = RouteRequest(
        plan, tier, None, bounds.estimate_tokens(request.messages), day_used, unfit, overrides
    )
    route = await router.route(replace(needs, allowed=request.key.models if request.key else None))
    if not (models := [settings.models[name] for name in route.models if name in settings.models]):
        raise bad_request(
            f"model: {route.reason}; images, `n` and protocols other than Chat need a model of the same protocol"
        )
    return models, f"{plan.reason}; {route.reason}"
