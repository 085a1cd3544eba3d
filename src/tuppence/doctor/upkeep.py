"""The doctor's checks on what goes stale: prices and models."""

from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase

from tuppence.config.loader import packaged
from tuppence.config.price_lookup import look_up
from tuppence.config.settings import Model, Settings
from tuppence.core.text import count
from tuppence.doctor.findings import Diagnosis


def prices(settings: Settings, today: date) -> Iterator[Diagnosis]:
    paid = [model for model in settings.models.values() if not model.price.is_free]
    listed = [model.name for model in paid if settings.config.models[model.name].usd_per_mtok is None]
    age_days = (today - packaged("prices")["checked"]).days
    detail = f"{', '.join(listed)}: from a table that is {count(max(0, age_days), 'day')} old"
    if not listed:
        yield Diagnosis("prices", "ok", "all are from your config" if paid else "no model is paid for")
    elif age_days > packaged("prices")["stale_after_days"]:
        yield Diagnosis("prices", "note", detail, "upgrade Tuppence, or check them and write `usd_per_mtok`")
    else:
        yield Diagnosis("prices", "ok", detail)
    for model in paid:
        yield from _retirement(model, today)


def _retirement(model: Model, today: date) -> Iterator[Diagnosis]:
    fix, name = f"replace {model.name} in the config", model.id.lower().rpartition("/")[2].replace(".", "-")
    ends = next(
        (day for pattern, day in packaged("prices")["retired"].items() if fnmatchcase(name, pattern)), None
    )
    if ends and ends <= today:
        yield Diagnosis("models", "problem", f"{model.id} was retired on {ends}", fix)
    elif ends:
        yield Diagnosis("models", "note", f"{model.id} retires on {ends}", fix)
    elif (listing := look_up(model.id, model.traits.price_tables)) and listing.deprecated:
        yield Diagnosis("models", "note", f"{model.id} is deprecated", fix)
