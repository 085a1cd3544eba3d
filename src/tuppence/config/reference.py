"""Prints docs/reference.md: the most used config keys, each described by its docstring."""

from functools import cache

from docstring_parser import parse_from_object
from pydantic import BaseModel

from tuppence.config.keys import NAME, ConfigKey, walk
from tuppence.config.listing import as_yaml
from tuppence.config.loader import packaged
from tuppence.config.mcp_servers import ServerEntry

HEAD = """\
<!-- Written by `python -m tuppence.config.reference > docs/reference.md`, from docstrings. -->
# Look up a config key

The keys of a [config](config.md) that you are likely to want.
`NAME` stands for a name of your choice, and keys that end in `_s` are seconds.
`tuppence config --all` prints these and the tuning keys,
and `tuppence config guards`, for example, says what each key of one section means.
"""
MAIN_KEYS = {
    "budget": "daily_usd monthly_usd timezone economy_share daily_calls",
    "providers": "NAME.api NAME.base_url NAME.api_key_env NAME.timeout_s NAME.traits",
    "models": "NAME.provider NAME.id NAME.context_tokens NAME.max_output_tokens NAME.usd_per_mtok NAME.tools",
    "tiers": "",
    "roles": "main helper judge",
    "kinds": "NAME.budget_usd NAME.tier NAME.effort",
    "profiles": "NAME.extends NAME.tools NAME.tier NAME.max_steps NAME.budget_usd NAME.instructions NAME.goals",
    "policies": "",
    "loop": "answer_tokens",
    "tools": "python options polling timeout_s bash_timeout_s bash_sandbox bash_network",
    "mcp_servers": "NAME.command NAME.args NAME.env NAME.url NAME.headers NAME.oauth NAME.effects NAME.only",
    "skills": "folders",
    "web": "allow_private search.api search.cost_usd",
    "approvals": "timeout_s",
    "refine": "python",
    "embedded": "model",
    "vllm": "model card_gb min_replicas",
    "server": "host port allowed_hosts idle_exit_s",
    "proxy": "output_tokens conversation_usd worst_case_usd",
    "telegram": "users token_env profile",
    "notify": "NAME.url_env",
    "hooks": "NAME.secret_env NAME.prompt NAME.profile",
    "schedules": "NAME.cron NAME.task",
    "traces": "endpoint",
    "retention": "transcript_days",
}


def page() -> str:
    keys = {str(key): key for key in all_keys()}
    parts = [HEAD]
    for section, names in MAIN_KEYS.items():
        file = next((name for name in ("kinds", "models", "profiles") if section in packaged(name)), None)
        link = f" The packaged ones are in [{file}.yaml](../configs/{file}.yaml)." if file else ""
        parts.append(f"## {section}\n\n{meaning(keys[section])}.{link}\n")
        if rows := "".join(_row(keys[f"{section}.{name}"]) for name in names.split()):
            parts.append(f"| Key | Default | Meaning |\n|---|---|---|\n{rows}")
    return "\n".join(parts)


def all_keys() -> list[ConfigKey]:
    """Every key except those within a goal or a check, which have pages of their own."""
    keys = (*walk(), *walk(ServerEntry, ("mcp_servers", NAME)))
    return [key for key in keys if "config" in key.section.__module__.split(".")]


def meaning(key: ConfigKey) -> str:
    """Empty for a key that nothing describes."""
    return " ".join(_docstrings(key.section).get(key.path[-1], "").split()).removesuffix(".")


def _row(key: ConfigKey) -> str:
    value = key.field.get_default(call_default_factory=True)
    if key.field.is_required():
        default = "required"
    elif isinstance(value, BaseModel):
        default = ""
    else:
        default = f"`{as_yaml(value)}`"
    described = meaning(key).replace("*", r"\*")
    return f"| `{key}` | {default} | {described} |\n"


@cache
def _docstrings(section: type[BaseModel]) -> dict[str, str]:
    return {each.arg_name: each.description or "" for each in parse_from_object(section).params}


if __name__ == "__main__":
    print(page(), end="")
