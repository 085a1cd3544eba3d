"""From a config to settings: prices, keys and traits, with every problem found before anything starts."""

import json
import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from tuppence.config.candidate import candidate_models
from tuppence.config.gpu.cards import INSTALL_EXTRA, has_vllm
from tuppence.config.gpu.config import VLLM
from tuppence.config.gpu.dimensions import HubUnreachable
from tuppence.config.gpu.memory_plan import DoesNotFit, Sizing, size_for_this_machine
from tuppence.config.home import Home
from tuppence.config.loader import (
    BASE_URL_VARIABLES,
    config_error,
    folder_of,
    load_config,
    packaged,
    read_config,
)
from tuppence.config.mcp_servers import read_servers
from tuppence.config.network import is_loopback
from tuppence.config.price_lookup import listed_names, look_up, stated_price, table_at
from tuppence.config.schema import Config
from tuppence.config.settings import Endpoint, Model, Settings
from tuppence.config.values import STAND_IN, Api, model_source
from tuppence.core.errors import suggest
from tuppence.core.messages import Json
from tuppence.core.money import to_nanousd
from tuppence.core.prices import FREE
from tuppence.core.requests import TIERS
from tuppence.local.embedded.config import EMBEDDED
from tuppence.messaging.config import APPRISE_URL, URL_PASSWORD
from tuppence.providers.config import ProviderConfig, Traits

_MAKERS: dict[Api, str] = {"anthropic": "anthropic", "openai-responses": "openai", "openai-chat": "openai"}


class Unbounded(ValueError):
    """A model has a price for its tokens, and none for its searches."""


def load_settings(home: Home, path: Path | None, env: Mapping[str, str] = os.environ) -> Settings:
    config = load_config(path, env)
    written = read_config(path)
    listed = [name for names in (*config.tiers.values(), config.roles.named()) for name in names]
    try:
        sizing, no_vllm = _size_vllm(config, path, written) if VLLM in listed else (None, None)
        listed = [name for name in listed if name != VLLM] + candidate_models(config, path)
        mcp = read_servers(config, folder_of(path), env)
        secrets = mcp.secrets | _keys(config, env) | {"TUPPENCE_TOKEN": home.token()}
        keyless = {name: problem for name in listed if (problem := _missing_key(name, config, secrets))}
        models = {
            name: _embedded(config, path) if name == EMBEDDED else resolve_model(name, config, secrets)
            for name in dict.fromkeys(
                [*(n for n in listed if n not in keyless), *(written.get("models") or ())]
            )
        }
    except ValueError as error:
        raise config_error(path, str(error)) from None

    usable = {name: models[name] for name in listed if name not in keyless}
    if problem := _points_at_itself(usable.values(), config, env):
        raise config_error(path, problem)
    if sizing:
        usable[VLLM] = _vllm(sizing)
    if not usable and no_vllm:
        raise config_error(path, f"no model can be used: {no_vllm}")
    if not usable:
        problem = f"{next(iter(keyless.values()))}; export it" if keyless else "tiers: put a model in one"
        raise config_error(path, f"no model can be used: {problem}")

    warnings = [f"{no_vllm.rstrip('.')}. Until then {VLLM} is skipped"] if no_vllm else []
    chosen = listed if written.get("tiers") else config.roles.named()
    warnings += [f"{problem}, so {name} is skipped" for name, problem in keyless.items() if name in chosen]
    warnings += [f"mcp_servers.{name} is skipped: {problem}" for name, problem in mcp.skipped.items()]
    tiers = {tier: tuple(name for name in config.tiers.get(tier, ()) if name in usable) for tier in TIERS}
    return Settings(home, path, config, usable, tiers, tuple(warnings), secrets, sizing, mcp)


def mcp_settings(home: Home, path: Path | None) -> Settings:
    """With no models, for a command that needs only the MCP servers."""
    config = load_config(path, os.environ)
    try:
        mcp = read_servers(config, folder_of(path), os.environ)
    except ValueError as error:
        raise config_error(path, str(error)) from None
    return Settings(home, path, config, {}, {}, (), mcp.secrets, mcp=mcp)


def _missing_key(name: str, config: Config, keys: Mapping[str, str]) -> str | None:
    if name == EMBEDDED:
        return None
    variable = config.providers[provider := config.models[name].provider].api_key_env
    is_missing = variable and variable not in keys
    return f"providers.{provider}.api_key_env: {variable} is not set" if is_missing else None


def _points_at_itself(models: Iterable[Model], config: Config, env: Mapping[str, str]) -> str | None:
    """Finds a provider whose address is Tuppence's own, as in a terminal set up for the compatible endpoints."""
    server = config.server
    own = {f"{host}:{server.port}" for host in ("localhost", "127.0.0.1", "[::1]", server.host)}
    for endpoint in filter(None, (model.endpoint for model in models)):
        if urlsplit(endpoint.base_url).netloc.lower() in own:
            variable = BASE_URL_VARIABLES.get(endpoint.name, "")
            is_ambient = env.get(variable, "").rstrip("/") == endpoint.base_url.rstrip("/")
            fix = f"set {variable} for your agent alone" if is_ambient else "give the provider's"
            return f"providers.{endpoint.name}.base_url: {endpoint.base_url} is Tuppence's own address; {fix}"
    return None


def _keys(config: Config, env: Mapping[str, str]) -> dict[str, str]:
    named = {f"providers.{name}.api_key_env": each.api_key_env for name, each in config.providers.items()}
    keys = {}
    for place, variable in (named | config.secret_variables).items():
        if variable and (key := env.get(variable, "").strip()):
            if not (key.isascii() and key.isprintable()):
                raise ValueError(f"{place}: {variable} holds characters that no key has; copy the key again")
            keys[variable] = key
        elif place in config.secret_variables:
            raise ValueError(f"{place}: {variable} is not set; export it")
    for name, each in config.notify.items():
        if (url := keys.get(each.url_env or "", each.url)) and not url.startswith(STAND_IN):
            if not APPRISE_URL.fullmatch(url):
                raise ValueError(
                    f"notify.{name}.url_env: {each.url_env} should hold a URL, such as ntfys://HOST/TOPIC"
                )
            keys[f"notify.{name}.url"] = url
            if password := URL_PASSWORD.search(url):
                keys[f"notify.{name}.password"] = password[1]
    if config.telegram.users and find_spec("telegram") is None:
        raise ValueError(
            'telegram: it needs the extra; run `pip install "PATH[telegram,voice]"` on the clone or wheel'
        )
    return keys


def _embedded(config: Config, path: Path | None) -> Model:
    engine = config.embedded
    model_id = model_source(engine.model, folder_of(path)) if path else engine.model
    return Model(
        EMBEDDED, model_id, None, FREE, engine.context_tokens, engine.max_output_tokens, True, Traits()
    )


def _size_vllm(config: Config, path: Path | None, written: Json) -> tuple[Sizing | None, str | None]:
    """The GPU engine's sizing, or else a warning. A model that does not fit raises only if the user set `vllm`."""
    if not (config.vllm.server_class or has_vllm()):
        asked = written.get("tiers") or written.get("vllm")
        return None, f"vllm: it is not installed; {INSTALL_EXTRA}" if asked else None
    try:
        return size_for_this_machine(config.vllm, folder_of(path)), None
    except (DoesNotFit, HubUnreachable) as error:
        if isinstance(error, DoesNotFit) and written.get("vllm"):
            raise
        return None, str(error)


def _vllm(sizing: Sizing) -> Model:
    config = sizing.config
    # Thinking would take the few output tokens that there are.
    traits = Traits.model_validate(_packaged_traits("openai-chat", VLLM, "") | {"thinking_on": None})
    output_tokens = min(config.max_output_tokens, sizing.context_tokens)
    tools = config.tool_parser is not None
    return Model(VLLM, sizing.model, None, FREE, sizing.context_tokens, output_tokens, tools, traits)


def resolve_model(name: str, config: Config, keys: Mapping[str, str]) -> Model:
    model = config.models[name]
    provider = config.providers[model.provider]
    model_id = model.id or name
    base_url = provider.base_url or _default_base_url(model.provider, provider, config)
    own = provider.traits.model_dump(exclude_unset=True) | model.traits.model_dump(exclude_unset=True)
    dialect = _dialect(model.provider, provider, base_url)
    implied = _packaged_traits(provider.api, dialect, model_id)
    # A provider's name may select a dialect, but the seller's prices and routes do not apply at some other host.
    is_seller = provider.dialect or is_loopback(base_url) or dialect == _dialect_at(base_url)
    if not (is_seller and "price_tables" in implied):
        implied |= {"price_tables": table_at(base_url), "reports_cost": False}
    if not is_seller:
        implied.pop("slow_routes", None)
    elif dialect is None and is_loopback(base_url):
        implied["slow_routes"] = packaged("traits")["loopback_routes"].get(provider.api, {})
    traits = Traits(**implied | own)

    listing = look_up(model_id, traits.price_tables)
    if model.usd_per_mtok is not None:
        price = stated_price(model.usd_per_mtok)
    elif listing is not None:
        price = listing.price
    else:
        near = get_close_matches(model_id.lower(), listed_names(traits.price_tables), n=1, cutoff=0.75)
        gateway_fix = "; or, if it is a gateway to one seller, that seller's `dialect`"
        raise ValueError(
            f"models.{name}: no price is known for {model_id!r} at {urlsplit(base_url).hostname}. "
            f"{f'Did you mean {near[0]!r}? Otherwise add' if near else 'Add'} "
            "`usd_per_mtok: {input: …, output: …}`, or `usd_per_mtok: 0` for a server of your own"
            + ("" if traits.price_tables else gateway_fix)
        )
    search_usd = config.proxy.worst_case_usd.get(model_id) if traits.searches and not price.is_free else 0
    if search_usd is None:
        raise Unbounded(
            f"models.{name}: it searches by itself, so its cost cannot be bounded in advance; state the most that "
            f"this adds to a call, as in `proxy: {{worst_case_usd: {{{json.dumps(model_id)}: 0.25}}}}`"
        )

    key = keys.get(provider.api_key_env or "")
    return Model(
        name=name,
        id=model_id,
        endpoint=Endpoint(
            model.provider, provider.api, base_url, provider.timeout_s, provider.api_key_env, key
        ),
        price=price,
        context_tokens=model.context_tokens or (listing and listing.context_tokens) or traits.context_tokens,
        max_output_tokens=model.max_output_tokens or traits.max_output_tokens,
        tools=model.tools and (traits.thinks_with_tools or not traits.must_think),
        traits=traits,
        batches=dialect not in packaged("traits")["in_turn"],
        search_nanousd=to_nanousd(search_usd),
    )


def _default_base_url(name: str, provider: ProviderConfig, config: Config) -> str:
    """The address of the protocol's maker. Refused if that would send it another provider's key and prompts."""
    maker = _MAKERS[provider.api]
    url = config.providers[maker].base_url
    if url is None or not (provider.api_key_env or "").lower().startswith(maker):
        example = packaged("models")["providers"][maker]["base_url"]
        raise ValueError(f"providers.{name}.base_url: is required; add it, such as {example}")
    return url


def _dialect(name: str, provider: ProviderConfig, base_url: str) -> str | None:
    dialects: dict[str, list[str]] = packaged("traits")["dialects"]
    if provider.dialect is not None and provider.dialect not in dialects:
        raise ValueError(f"providers.{name}.dialect: {suggest(provider.dialect, dialects)}")
    return provider.dialect or _dialect_at(base_url) or (name if name in dialects else None)


def _dialect_at(base_url: str) -> str | None:
    host, dialects = urlsplit(base_url).hostname, packaged("traits")["dialects"]
    return next((dialect for dialect, hosts in dialects.items() if host in hosts), None)


def _packaged_traits(api: Api, dialect: str | None, model_id: str) -> Json:
    traits: Json = {}
    for rule in packaged("traits")["rules"]:
        when = rule["when"]
        if (
            when.get("api", api) == api
            and when.get("dialect", dialect) == dialect
            and any(fnmatchcase(model_id.lower(), pattern) for pattern in when.get("models", ["*"]))
        ):
            traits |= rule["set"]
    return traits
