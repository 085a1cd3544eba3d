"""`tuppence profiles`."""

from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put_json, put_table
from tuppence.config.home import Home
from tuppence.core.errors import NotFound, suggest
from tuppence.core.money import show_usd

if TYPE_CHECKING:
    from tuppence.task.config import ProfileConfig

BY_KIND = "by kind"


def profiles(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Show this one in full.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """List the profiles: the packaged ones, and yours."""
    from tuppence.config.loader import load_config
    from tuppence.service.variables import config_in_use

    known = load_config(config_in_use(Home.default())).profiles
    if name is not None and name not in known:
        raise NotFound(f"there is no profile {name!r}; {suggest(name, known)}")
    if as_json:
        dumped = {key: {"name": key, **known[key].model_dump(mode="json")} for key in sorted(known)}
        put_json(dumped[name] if name else {"profiles": [*dumped.values()]})
    elif name:
        put_table(row for row in _details(known[name]).items() if row[1])
    else:
        columns = ("Tier", "Steps", "Budget", "Description")
        rows = [(key, *map(_details(known[key]).get, columns)) for key in sorted(known)]
        put_table([("Profile", *columns), *rows])


def _details(profile: "ProfileConfig") -> dict[str, str]:
    tools = "the file tools, Task and your own" if profile.tools is None else ", ".join(profile.tools)
    return {
        "Description": " ".join(profile.description.split()),
        "Tier": profile.tier or BY_KIND,
        "Kind": profile.kind or "",
        "Steps": str(profile.max_steps or (BY_KIND if profile.kind else "no limit")),
        "Budget": BY_KIND if profile.budget_usd is None else show_usd(profile.budget_usd),
        "Tools": tools or "none",
        "Lessons": ", ".join(profile.lessons),
        "Keywords": ", ".join(profile.keywords),
        "Goals": "; ".join(goal.text for goal in profile.goals),
        "Instructions": " ".join(profile.instructions.split()),
    }
