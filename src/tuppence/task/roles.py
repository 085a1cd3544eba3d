"""Choosing the models for helper, extract and judge calls, and ranking models. Nothing here reads `roles.main`."""

from datetime import UTC, datetime

from tuppence.config.settings import Model, Settings
from tuppence.core.requests import TIERS
from tuppence.gateway.bounds import typical_cost


def helper_model(settings: Settings, with_tools: bool = False) -> Model | None:
    """The configured one, or the cheapest in any tier. The embedded one is not loaded for this unless named."""
    models = [*_named(settings.config.roles.helper, settings), *_cheapest_first(settings)]
    return next((model for model in models if model.tools or not with_tools), None)


def extract_model(settings: Settings) -> Model | None:
    return next(iter(_named(settings.config.roles.extract, settings)), None) or helper_model(settings)


def judge_models(settings: Settings, judged: str) -> list[Model]:
    """The judge, and then the stronger ones that may replace it. None is the model whose work is judged.

    A small local model passes whatever reads well, and so does one far weaker than the author.
    They judge only where there is no other.
    """
    others = [model for model in _cheapest_first(settings) if model.name != judged]
    least = max(TIERS.index("budget"), rank_of(judged, settings) - 1)
    fit = [model for model in others if rank_of(model.name, settings) >= least]
    named = [model for model in _named(settings.config.roles.judge, settings) if model.name != judged]
    judges = (named or fit or others[::-1])[:1]
    return judges + [model for judge in judges for model in fit if _is_stronger(model, judge, settings)]


def rank_of(name: str, settings: Settings) -> int:
    """The place in `TIERS` of a model's lowest tier. One that is in none ranks with the dearest that costs no more."""
    for rank, tier in enumerate(TIERS):
        if name in settings.tiers[tier]:
            return rank
    if name not in settings.models:
        return 0
    price = _price(settings.models[name])
    cheaper = [model for model in _cheapest_first(settings) if _price(model) <= price]
    return max((rank_of(model.name, settings) for model in cheaper), default=int(price > 0))


def _is_stronger(model: Model, than: Model, settings: Settings) -> bool:
    return (rank_of(model.name, settings), _price(model)) > (rank_of(than.name, settings), _price(than))


def _named(name: str | None, settings: Settings) -> list[Model]:
    """Empty, too, for a model whose key is not set."""
    return [settings.models[name]] if name in settings.models and name else []


def _cheapest_first(settings: Settings) -> list[Model]:
    models = {name: settings.models[name] for names in settings.tiers.values() for name in names}
    return sorted((model for model in models.values() if not model.is_floor), key=_price)


def _price(model: Model) -> int:
    return typical_cost(model, datetime.now(UTC))
