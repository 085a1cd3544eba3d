"""`tuppence config`."""

from typing import Annotated

import typer
from pydantic_core import to_jsonable_python

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, say
from tuppence.config.home import Home
from tuppence.core.errors import NotFound, suggest


def config(
    key: Annotated[
        str | None, typer.Argument(metavar="KEY", help="Show this key or section, with meanings.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every setting.")] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Show the settings that differ from the defaults."""
    from tuppence.config.listing import as_yaml, flattened, shown
    from tuppence.config.loader import load_config
    from tuppence.config.reference import all_keys, meaning
    from tuppence.service.variables import config_in_use

    values, keys = flattened(load_config(config_in_use(Home.default()))), all_keys()
    if key:
        known = {".".join(path[:end]) for path in values for end in range(1, len(path) + 1)}
        if key not in known:
            raise NotFound(f"there is no setting {key!r}; {suggest(key, known)}")
        values = {path: value for path, value in values.items() if f"{'.'.join(path)}.".startswith(f"{key}.")}
    elif not everything:
        defaults = flattened(load_config(None, {}))
        # A tier that the config leaves out is empty.
        values |= {path: () for path in defaults.keys() - values.keys() if path[0] == "tiers"}
        values = {path: value for path, value in values.items() if (path, value) not in defaults.items()}
    if as_json:
        put_json({".".join(path): to_jsonable_python(shown(path, value)) for path, value in values.items()})
        return
    for path, value in values.items():
        described = next((f"  # {meaning(each)}" for each in keys if key and each.is_at(path)), "")
        put(f"{'.'.join(path)}: {as_yaml(shown(path, value))}{described}")
    if not values:
        say("Every setting is at its default. See them with --all.")
