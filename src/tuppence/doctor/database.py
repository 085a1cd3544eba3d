"""The doctor's checks on the database and its outbox. They write nothing."""

from collections.abc import Iterator
from contextlib import closing

from tuppence.config.home import Home
from tuppence.core.errors import ConfigError
from tuppence.core.text import count
from tuppence.doctor.findings import Diagnosis
from tuppence.messaging.outbox import undelivered
from tuppence.store.database import migrations, open_untouched, refuse_if_damaged

CHECK_S = 15


def database(home: Home) -> Iterator[Diagnosis]:
    path = home.database
    try:
        is_all_read = refuse_if_damaged(path, CHECK_S)
    except ConfigError as error:
        cause, _, fix = str(error).rpartition("; ")
        yield Diagnosis("database", "problem", cause or fix, fix if cause else "check the file's permissions")
        return
    if not path.exists():
        return
    with closing(open_untouched(path)) as db:
        is_current = db.execute("PRAGMA user_version").fetchone()[0] == len(migrations())
        waiting = undelivered(db) if is_current else []
    if not is_all_read:
        fix = f"to read all of it, run `sqlite3 -readonly {path} 'PRAGMA integrity_check'`"
        yield Diagnosis("database", "note", f"no damage was found in {CHECK_S} s, but it is larger", fix)
    elif not is_current:
        yield Diagnosis("database", "note", f"{path} is from an older release", "`tuppence up` upgrades it")
    else:
        yield Diagnosis("database", "ok", f"{path} is whole")
    if waiting:
        detail = f"{count(len(waiting), 'message')} not delivered: {waiting[-1].problem}"
        yield Diagnosis("alerts", "problem", detail, "mend that, and run `tuppence alerts --retry`")
