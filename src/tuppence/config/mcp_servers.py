"""Reads `mcp_servers` in the formats of other MCP clients too. A bad entry is skipped, and the rest are kept."""

import hashlib
import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Literal, TypeAlias
from urllib.parse import urlsplit

from pydantic import (
    AliasChoices,
    AliasGenerator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic.alias_generators import to_camel

from tuppence.config.loader import MAX_CONFIG_BYTES
from tuppence.config.mcp_secrets import is_secret, secrets_in
from tuppence.config.schema import Config
from tuppence.config.values import Seconds
from tuppence.core.encodings import NOT_TEXT, text_of
from tuppence.core.errors import describe_invalid
from tuppence.core.messages import Json

Transport: TypeAlias = Literal["stdio", "http", "sse"]
_Effect: TypeAlias = Literal["read", "write", "dangerous"]

MAX_LABEL_CHARS = 24
"""Leaves a tool at least 33 of the 64 characters that providers allow in a name."""
OWN_TOKENS = ("TUPPENCE_TOKEN", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH")

_SYNONYMS = {
    "serverurl": "url",
    "httpurl": "url",
    "transport": "type",
    "transporttype": "type",
    "timeouts": "timeout_s",
    "includetools": "only",
    "enabledtools": "only",
    "excludetools": "without",
    "disabledtools": "without",
}
"""Other clients' names for our keys, in lower case and without separators."""
_TRANSPORTS: dict[str, Transport] = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}
_REFERENCE = re.compile(r"\$\{([^{}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_][A-Za-z0-9_]*)(?::-(.*))?", re.DOTALL)


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, bool | int | float) else value


_Word: TypeAlias = Annotated[str, BeforeValidator(_as_text), Field(pattern=r"^[^\x00]*$")]


def _as_words(value: object) -> object:
    return value.split() if isinstance(value, str) else value


class OAuthEntry(BaseModel):
    model_config = ConfigDict(
        defer_build=True,
        frozen=True,
        alias_generator=AliasGenerator(validation_alias=lambda name: AliasChoices(name, to_camel(name))),
    )

    scopes: Annotated[tuple[str, ...] | None, BeforeValidator(_as_words)] = None
    """The rights to ask for; null is those that the server suggests."""
    client_id: _Word = ""
    """Of an app that you have registered. Without one, Tuppence registers itself."""
    client_secret: _Word = Field(default="", repr=False)
    """That app's secret, if it has one."""
    issuer: _Word = ""
    """Where that app is registered. Its secret goes nowhere else."""
    redirect_uri: _Word = "http://127.0.0.1:8419/callback"
    """That app's redirect address."""


def _on_or_off(value: object) -> object:
    """Other clients write `true`, `false` or `{enabled: false}`."""
    if value is False or (isinstance(value, dict) and value.get("enabled") is False):
        return None
    return {} if value is True else value


class ServerEntry(BaseModel):
    model_config = ConfigDict(defer_build=True)

    type: str | None = None
    """`stdio`, `http` or `sse`; null infers it from the command or the address."""
    command: _Word = ""
    """The command that starts the server. A server has this or `url`."""
    args: tuple[_Word, ...] = ()
    """The command's arguments."""
    env: dict[str, _Word] = {}
    """Environment variables for the command."""
    cwd: _Word = "."
    """The command's working folder, relative to the file that names the server."""
    url: _Word = ""
    """The address of a remote server."""
    headers: dict[str, _Word] = {}
    """HTTP headers that are sent with each request to a remote server."""
    oauth: Annotated[OAuthEntry | None, BeforeValidator(_on_or_off)] = Field(default_factory=OAuthEntry)
    """How to sign in to a remote server that has no `Authorization` header. Most need nothing here."""
    timeout_s: Seconds | None = None
    """The time limit of one call; null is `mcp.timeout_s`."""
    effect: _Effect | None = None
    """`read`, `write` or `dangerous` for all its tools; null follows the server's hints."""
    effects: dict[str, _Effect] = {}
    """The effect of particular tools, by the server's own names for them or patterns. The last match wins."""
    only: tuple[str, ...] = ("*",)
    """The tools to use, by the server's own names for them or patterns. Also spelt `includeTools`."""
    without: tuple[str, ...] = ()
    """The tools that are left out. Also spelt `excludeTools` or `disabledTools`."""


@dataclass(frozen=True, slots=True)
class McpServer:
    name: str
    label: str
    """The server's part of its tools' names, and the name of its log."""
    transport: Transport
    argv: tuple[str, ...] = field(repr=False)
    env: dict[str, str] = field(repr=False)
    cwd: Path
    url: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    timeout_s: float
    effect: _Effect | None
    effects: dict[str, _Effect]
    only: tuple[str, ...]
    without: tuple[str, ...]
    ignored_keys: tuple[str, ...]
    oauth: OAuthEntry | None = None
    """None for a server that takes no sign-in."""


@dataclass(frozen=True, slots=True)
class McpSetup:
    servers: dict[str, McpServer] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each skipped server was skipped."""
    file: Path | None = None
    entries: Json = field(default_factory=dict, repr=False)
    """Each enabled server as it is written, before variables are put in, and where its paths start."""
    variables: dict[str, str] = field(default_factory=dict, repr=False)
    """Every variable that the servers refer to. One that is not set is empty."""
    secrets: dict[str, str] = field(default_factory=dict, repr=False)


def read_servers(config: Config, folder: Path, env: Mapping[str, str]) -> McpSetup:
    """Raises `ValueError` if the whole of it cannot be read."""
    written = config.mcp_servers
    if isinstance(written, Path):
        setup, entries, folder = McpSetup(file=written), _read_file(written), written.parent
    else:
        setup, entries = McpSetup(), _unwrapped(written)
    keys = {provider.api_key_env for provider in config.providers.values() if provider.api_key_env}
    for name, label in _labels(entries).items():
        variables = _Variables(env, {*keys, *OWN_TOKENS})
        try:
            if fields := _enabled_fields(entries[name]):
                setup.entries[name] = fields, folder
                server = _server(name, label, fields, folder, variables, config.mcp.timeout_s)
                setup.servers[name] = server
                found = secrets_in((server.env, server.headers), (*server.argv, server.url))
                found += [server.oauth.client_secret] if server.oauth and server.oauth.client_secret else []
                setup.secrets.update({f"mcp_servers.{name}.{n}": value for n, value in enumerate(found)})
        except ValidationError as error:
            setup.skipped[name] = describe_invalid(error.errors()[0]).replace("a valid tuple", "a list")
        except ValueError as error:
            setup.skipped[name] = str(error)
        setup.variables.update(variables.used)
    secret_values = set(setup.secrets.values())
    for variable, value in setup.variables.items():
        if value and (value in secret_values or is_secret(variable, value)):
            setup.secrets[variable] = value
    return setup


def _read_file(path: Path) -> Json:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise ValueError(f"is over the limit of {MAX_CONFIG_BYTES:,} bytes")
        if (text := text_of(path.read_bytes())) is None:
            raise ValueError(NOT_TEXT)
        data = json.loads(text, object_pairs_hook=_without_repeats)
        if isinstance(data, dict):
            entries = _unwrapped(data)
            if entries is not data or all(isinstance(entry, dict) for entry in data.values()):
                return entries
        problem = 'should hold {"mcpServers": {"NAME": {…}}}'
    except OSError as error:
        problem = f"cannot be read: {error.strerror}"
    except json.JSONDecodeError as error:
        problem = (
            f"line {error.lineno}: {error.msg}; JSON takes double quotes, and no comments or trailing commas"
        )
    except RecursionError:
        problem = "is nested too deeply"
    except ValueError as error:
        problem = str(error)
    raise ValueError(f"mcp_servers: {path}: {problem}")


def _without_repeats(pairs: list[tuple[str, object]]) -> Json:
    for key, times in Counter(key for key, _ in pairs).most_common(1):
        if times > 1:
            raise ValueError(f"{key!r} is given twice")
    return dict(pairs)


def _unwrapped(data: Json) -> Json:
    for key, value in data.items():
        if _folded(key) in ("mcpservers", "servers") and isinstance(value, dict):
            is_one_server = isinstance(value.get("command") or value.get("url"), str)
            return data if is_one_server else {str(name): entry for name, entry in value.items()}
    return data


def _folded(key: object) -> str:
    return re.sub(r"[\s_-]", "", str(key)).lower()


def _labels(names: Collection[str]) -> dict[str, str]:
    """Each server's label: unique, and free of double underscores, so that no two servers' tools share a name."""
    plain = {name: re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_") for name in sorted(names)}
    uses = Counter(plain.values())
    return {
        name: label
        if 0 < len(label) <= MAX_LABEL_CHARS and (label == name or uses[label] == 1)
        else with_digest(label, name, MAX_LABEL_CHARS)
        for name, label in plain.items()
    }


def with_digest(text: str, origin: str, max_chars: int) -> str:
    """`text` cut to length, and made unique by a digest of `origin`."""
    digest = hashlib.sha256(origin.encode(errors="replace")).hexdigest()[:6]
    return f"{text[: max_chars - len(digest) - 1].rstrip('_')}_{digest}".lstrip("_")


def _enabled_fields(entry: object) -> Json | None:
    if not isinstance(entry, dict) or not entry:
        raise ValueError("should hold a command or a url")
    known = {*ServerEntry.model_fields, "disabled", "enabled"}
    fields = {}
    for key, value in entry.items():
        name = _SYNONYMS.get(_folded(key), _folded(key))
        if value is not None:
            fields[name if name in known else str(key)] = value
    disabled, enabled = (str(fields.pop(key, "")).lower() for key in ("disabled", "enabled"))
    if disabled in ("true", "yes", "1") or enabled in ("false", "no", "0"):
        return None
    # Other clients' keys are ignored, but a misspelt `effect` must not leave a tool unguarded.
    for key in fields.keys() - known - {"timeout", "auth"}:
        if _folded(key) in ("costusd", "onceper", "repeatable", "polling", "idempotent"):
            raise ValueError(
                f"{key}: goes under tools.options, by a tool's name or a pattern such as mcp__NAME__*"
            )
        if near := get_close_matches(_folded(key)[:100], known, n=1, cutoff=0.8):
            raise ValueError(f"{key[:100]}: unknown key; did you mean {near[0]!r}?")
    return fields or {"command": ""}


class _Variables:
    def __init__(self, env: Mapping[str, str], withheld: Collection[str]) -> None:
        self._env, self._withheld = env, withheld
        self.used: dict[str, str] = {}
        self.missing: list[str] = []

    def expand(self, text: str) -> str:
        return _REFERENCE.sub(self._value, text)

    def _value(self, reference: re.Match[str]) -> str:
        if not (parts := _VARIABLE.fullmatch(reference[1])):
            raise ValueError(f"{reference[0][:40]} is not understood; write ${{NAME}} or ${{NAME:-default}}")
        name, default = parts.groups()
        if name in self._withheld:
            raise ValueError(
                f"{name} is never given to a server, which could spend past the budget with it; "
                "export a key of the server's own under another name"
            )
        value = self.used[name] = self._env.get(name, "").strip()
        if not value and default is None:
            self.missing.append(name)
        return value or default or ""


def _server(
    name: str, label: str, fields: Json, folder: Path, variables: _Variables, timeout_s: float
) -> McpServer:
    entry, expand = ServerEntry.model_validate(fields), variables.expand
    transport = _transport(entry)
    argv = tuple(_expand_home(expand(word)) for word in _command_line(entry, folder))
    server = McpServer(
        name=name,
        label=label,
        transport=transport,
        argv=(str(folder / argv[0]), *argv[1:]) if argv and "/" in argv[0] else argv,
        env={key: expand(value) for key, value in entry.env.items()},
        cwd=folder / _expand_home(expand(entry.cwd)),
        url=expand(entry.url).strip(),
        headers={key.strip(): expand(value).strip() for key, value in entry.headers.items()},
        timeout_s=entry.timeout_s or timeout_s,
        effect=entry.effect,
        effects=entry.effects,
        only=entry.only,
        without=entry.without,
        ignored_keys=tuple(sorted(fields.keys() - ServerEntry.model_fields.keys())),
    )
    if entry.oauth and transport != "stdio" and not _has_credentials(server):
        texts = {key: expand(value).strip() for key, value in entry.oauth if isinstance(value, str)}
        server = replace(server, oauth=entry.oauth.model_copy(update=texts))
    if missing := [*dict.fromkeys(variables.missing)]:
        raise ValueError(f"{' and '.join(missing)} {'is' if len(missing) == 1 else 'are'} not set")
    if transport != "stdio":
        _check_address(server)
    return server


def _has_credentials(server: McpServer) -> bool:
    has_password = re.match(r"\w+://[^/?#]*@", server.url) is not None
    return has_password or any(header.lower() == "authorization" for header in server.headers)


def _transport(entry: ServerEntry) -> Transport:
    if bool(entry.command.strip()) == bool(entry.url):
        raise ValueError("should hold either a command or a url")
    implied: Transport = "sse" if entry.url.rstrip("/").endswith("/sse") else "http" if entry.url else "stdio"
    transport = _TRANSPORTS.get(_folded(entry.type or implied))
    if transport is None or (transport == "stdio") != (implied == "stdio"):
        raise ValueError("type: should be stdio with a command, or http or sse with a url")
    return transport


def _command_line(entry: ServerEntry, folder: Path) -> list[str]:
    """Some clients take the whole line as the command."""
    command = entry.command.strip()
    if command and (entry.args or os.path.isfile(folder / _expand_home(command))):  # noqa: PTH113
        return [command, *entry.args]
    return shlex.split(command)


def _expand_home(word: str) -> str:
    return str(Path.home()) + word[1:] if word == "~" or word.startswith("~/") else word


def _check_address(server: McpServer) -> None:
    # The errors quote no value, since it may hold a key.
    if not _is_address(server.url):
        raise ValueError("url: should be an address such as https://example.com/mcp")
    for key in ("issuer", "redirect_uri"):
        if (address := getattr(server.oauth, key, "")) and ("{" in address or not _is_address(address)):
            raise ValueError(f"oauth.{key}: should be an address that starts with https:// or http://")
    for header, value in server.headers.items():
        if not ((header + value).isascii() and (header + value).isprintable()):
            raise ValueError(f"headers.{header[:100]}: holds characters that a header cannot; copy it again")


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
