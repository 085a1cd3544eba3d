"""The doctor's checks on what goes stale or runs out: prices, models, disk and the outbox."""

import shutil
from collections.abc import Iterator
from datetime import date
from fnmatch import fnmatchcase

from tuppence.config.home import Home
from tuppence.config.loader import packaged
from tuppence.config.price_lookup import look_up
from tuppence.config.settings import Model, Settings
from tuppence.core.errors import TuppenceError
from tuppence.core.text import count
from tuppence.doctor.findings import Diagnosis
from tuppence.messaging.outbox import undelivered
from tuppence.store.database import open_for_reading

LOW_BYTES, SHORT_BYTES = 5 * 10**9, 5 * 10**8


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


def disk(home: Home) -> Diagnosis:
    folder = next(path for path in (home.path, *home.path.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    detail = f"{free / 1e9:.1f} GB free for {home.path}"
    if free >= LOW_BYTES:
        return Diagnosis("disk", "ok", detail)
    fix = "free some, or set retention.transcript_days; on a full disk no paid call is made"
    return Diagnosis("disk", "problem" if free < SHORT_BYTES else "note", detail, fix)


def outbox(home: Home) -> Iterator[Diagnosis]:
    try:
        waiting = undelivered(open_for_reading(home.database))
    except TuppenceError as error:
        yield Diagnosis("database", "problem", str(error))
        return
    if waiting:
        detail = f"{count(len(waiting), 'message')} not delivered: {waiting[-1].problem}"
        yield Diagnosis("alerts", "problem", detail, "mend that, and run `tuppence alerts --retry`")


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
