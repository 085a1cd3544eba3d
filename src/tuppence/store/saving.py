"""What the same tokens would have cost on the strong model, which is kept in the database for any reader."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from pydantic import TypeAdapter

from tuppence.config.settings import Settings
from tuppence.core.calls import Usage
from tuppence.core.money import to_usd
from tuppence.core.prices import Rates
from tuppence.core.requests import Tier
from tuppence.core.views import EstimatedSaving
from tuppence.store.named_values import recall, remember

STRONG_TIERS: tuple[Tier, ...] = ("standard", "frontier", "budget")
NOT_CHAT = ("tool", "embedding")
"""The roles whose work the strong model could not have done."""
_NAME = "strong_model"


@dataclass(frozen=True, slots=True)
class StrongModel:
    name: str
    rates: Rates


_STRONG: TypeAdapter[StrongModel | None] = TypeAdapter(StrongModel | None)


def keep_strong_model(db: sqlite3.Connection, settings: Settings) -> None:
    if (chosen := _STRONG.dump_json(_strong_model(settings)).decode()) != (recall(db, _NAME) or "null"):
        remember(db, _NAME, chosen)


def estimate_saving(
    db: sqlite3.Connection, chats: Iterable[tuple[Usage, int]], cost_nanousd: int
) -> EstimatedSaving | None:
    """`chats` are tokens with what they cost. The rest of `cost_nanousd` counts the same on both sides."""
    chats = [*chats]
    if not chats or (strong := _STRONG.validate_json(recall(db, _NAME) or "null")) is None:
        return None
    saved = sum(strong.rates.cost_nanousd(usage) - paid for usage, paid in chats)
    return EstimatedSaving(
        strong_model=strong.name, strong_usd=to_usd(cost_nanousd + saved), saved_usd=to_usd(saved)
    )


def _strong_model(settings: Settings) -> StrongModel | None:
    """At its rates for a short prompt, in the dearest hour of today."""
    models = (settings.models[name] for tier in STRONG_TIERS for name in settings.tiers[tier])
    if (model := next((each for each in models if not each.price.is_free), None)) is None:
        return None
    hours = (model.price.rates(0, datetime.now(UTC).replace(hour=hour)) for hour in range(24))
    return StrongModel(model.name, max(hours, key=lambda rates: rates.output))
