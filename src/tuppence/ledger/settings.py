"""What the database learns from the config, at a start and at each reload."""

import sqlite3

from tuppence.config.settings import Settings
from tuppence.ledger.alerts import clear_mended
from tuppence.store.saving import keep_strong_model


def take_in(db: sqlite3.Connection, settings: Settings) -> None:
    keep_strong_model(db, settings)
    clear_mended(db, settings.bases)
