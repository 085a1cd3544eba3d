"""`tuppence backup` and `restore`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, say
from tuppence.config.home import Home
from tuppence.core.text import count


def backup(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A new file, or a folder to put one in.")
    ] = Path(),
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Copy the home into one archive. The service may be running."""
    from tuppence.service.variables import config_in_use
    from tuppence.upkeep.backups import back_up

    home = Home.default()
    if file.is_dir():
        file /= f"tuppence-{datetime.now().astimezone():%Y%m%d-%H%M%S}.tar.gz"
    back_up(home, file)
    if as_json:
        put_json({"path": str(file.resolve()), "bytes": file.stat().st_size})
    else:
        put(str(file))
    if (path := config_in_use(home)) and not path.resolve().is_relative_to(home.path):
        say(f"{path} is outside the home, so it is not in the backup.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An archive from `tuppence backup`.")],
    config: Config = None,
) -> None:
    """Unpack a backup into a home that has no database."""
    from tuppence.upkeep import backups

    home = Home.default()
    if unfinished := backups.restore(file, home):
        say(f"{count(unfinished, 'task')} had not finished; see `tuppence tasks --status needs_human`.")
    say(
        f"Restored to {home.path}, and paused: whatever was spent after the backup is not in its budget.\n"
        "Lower the cap to allow for that if need be, and then run `tuppence override --unpause`."
    )
