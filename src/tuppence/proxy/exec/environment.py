"""The variables that a child of `tuppence exec` inherits: none with which it could spend outside its key."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from tuppence.config.settings import Settings
from tuppence.core.errors import InvalidRequest
from tuppence.core.text import MIN_SECRET_CHARS

NEVER_KEPT = ("TUPPENCE_TOKEN", "RAY_AUTH_TOKEN*")
WITHHELD = (
    "*_API_KEY",  # Of hosts that the config does not know, which a client would find by itself.
    *("ANTHROPIC_*_TOKEN*", "*_ADMIN_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_ACCESS_TOKEN"),
    "AWS_BEARER_TOKEN_BEDROCK",
    # These would send Claude Code to a cloud's own account.
    *(
        f"CLAUDE_CODE_USE_{cloud}"
        for cloud in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE", "ANTHROPIC_*", "GATEWAY*")
    ),
)


def inherited(shell: Mapping[str, str], settings: Settings, keep: Collection[str]) -> dict[str, str]:
    """A secret is withheld under any name, as in a header or a second variable that holds it."""
    config = settings.config
    own = {*filter(None, (each.api_key_env for each in config.providers.values()))}
    own |= {*config.secret_variables.values(), *(name for name in shell if _matches(name, NEVER_KEPT))}
    values = [settings.home.token(), *(shell.get(name, "").strip() for name in own)]
    secrets = [value for value in values if len(value) >= MIN_SECRET_CHARS]
    own |= {name for name, value in shell.items() if any(secret in value for secret in secrets)}
    if refused := [name for name in keep if name in own]:
        raise InvalidRequest(
            f"--keep: {refused[0]} holds one of the service's own secrets, which no child is given"
        )
    return {
        name: value
        for name, value in shell.items()
        if name in keep or not (name in own or _matches(name, WITHHELD))
    }


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name.upper(), pattern) for pattern in patterns)
