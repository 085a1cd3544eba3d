"""Reading a config and laying it over the packaged defaults."""

import os
import re
from collections.abc import Mapping
from functools import cache, reduce
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from tuppence.config.keys import declared_defaults, sibling_keys
from tuppence.config.other_models import named_models, with_keyed
from tuppence.config.schema import Config
from tuppence.core.encodings import NOT_TEXT, text_of
from tuppence.core.errors import ConfigError, describe_invalid, suggest
from tuppence.core.messages import Json
from tuppence.features.routing.config import KindConfig
from tuppence.task.config import ProfileConfig, lay_profiles

DATA = ("kinds", "models", "profiles", "phrases", "presets")
"""The files in configs/ that hold the defaults which are too long to stand beside their keys."""
MAX_CONFIG_BYTES = 1_000_000
BASE_URL_VARIABLES = {
    name: f"{name.upper()}_BASE_URL"
    for name in ("anthropic", "openai", "openrouter", "gemini", "deepseek", "mistral", "groq", "xai")
}
"""The variables by which these providers' own tools are pointed elsewhere."""


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, where YAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: set[str] = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def construct_number(self, node: yaml.ScalarNode) -> object:
        """Numbers are decimal. YAML 1.1 would read 010 as eight, and 2:50 as 170."""
        try:
            return (int if node.tag.endswith(":int") else float)(node.value)
        except ValueError:
            return node.value


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_number)
_Loader.add_constructor("tag:yaml.org,2002:float", _Loader.construct_number)


@cache
def packaged(name: str) -> Json:
    text = (files("tuppence.configs") / f"{name}.yaml").read_text("utf-8")
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


@cache
def default_config() -> Json:
    return reduce(merge, map(packaged, DATA), declared_defaults())


def folder_of(path: Path | None) -> Path:
    """Where a config's relative paths start."""
    return path.parent if path else Path.cwd()


def load_config(path: Path | None, env: Mapping[str, str] = os.environ) -> Config:
    defaults = default_config()
    moved = {
        name: {"base_url": env[variable]}
        for name, variable in BASE_URL_VARIABLES.items()
        if env.get(variable) and _host(env[variable]) != _host(defaults["providers"][name]["base_url"])
    }
    written = read_config(path)
    named = named_models(packaged("other_models"), written)
    merged = merge(merge(defaults, {"providers": moved, "models": named}), written)
    if written.get("tiers") is not None:
        merged["tiers"] = written["tiers"]
    if isinstance(written.get("profiles"), dict):
        merged["profiles"] = lay_profiles(defaults["profiles"], written["profiles"])
    try:
        config = Config.model_validate(merged, context={"folder": folder_of(path)})
    except ValidationError as error:
        raise config_error(path, _explain(error)) from None
    for name, profile in config.profiles.items():
        if (base := profile.extends) and base not in defaults["profiles"]:
            problem = f"there is no packaged profile {base!r}; {suggest(base, defaults['profiles'])}"
            raise config_error(path, f"profiles.{name}.extends: {problem}")
    return config if written.get("tiers") is not None else with_keyed(config, packaged("other_models"), env)


def _host(url: str) -> list[str]:
    """With its scheme. At the provider's own host the packaged path is kept, since its SDK's may be another."""
    return url.split("/")[:3]


def own_profiles(config: Config) -> dict[str, ProfileConfig]:
    """The profiles that the user added or changed."""
    given = _packaged_profiles()
    return {name: profile for name, profile in config.profiles.items() if profile != given.get(name)}


def has_packaged_tier(config: Config, name: str) -> bool:
    """Whether a profile's tier came with Tuppence, and so is nobody's choice."""
    profile, given = config.profiles[name], _packaged_profiles()
    base = given.get(profile.extends or "")
    return profile == given.get(name) or (base is not None and base.tier == profile.tier)


@cache
def _packaged_profiles() -> dict[str, ProfileConfig]:
    return {name: ProfileConfig(**fields) for name, fields in packaged("profiles")["profiles"].items()}


def is_packaged(config: Config, kind: str, *keys: str) -> bool:
    """Whether these keys of a kind still have their packaged values."""
    given = _packaged_kinds().get(kind)
    return given is not None and all(getattr(config.kinds[kind], key) == getattr(given, key) for key in keys)


@cache
def _packaged_kinds() -> dict[str, KindConfig]:
    return {name: KindConfig(**fields) for name, fields in packaged("kinds")["kinds"].items()}


def read_config(path: Path | None) -> Json:
    """What the user wrote, and nothing else."""
    if path is None:
        return {}
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise config_error(path, f"is over the limit of {MAX_CONFIG_BYTES:,} bytes")
        if (text := text_of(path.read_bytes())) is None:
            raise config_error(path, NOT_TEXT)
        data = yaml.load(text, _Loader)
    except OSError as error:
        raise config_error(path, f"cannot be read: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise config_error(path, f"line {line}: {error.problem}{_fix_for(error, text or '')}") from None
    except yaml.YAMLError:
        raise config_error(path, "holds a control character, which YAML does not allow; remove it") from None
    except (ValueError, RecursionError) as error:
        raise config_error(path, f"cannot be read as YAML: {error}") from None
    if not isinstance(data, dict | None):
        raise config_error(path, "should hold keys and values, such as `budget: {daily_usd: 2}`")
    return data or {}


def _fix_for(error: yaml.MarkedYAMLError, text: str) -> str:
    if "\\t" in str(error.problem):
        return "; indent with spaces, not tabs"
    if "'`'" in str(error.problem):
        return "; remove the lines of ``` that came with it from a web page"
    if found := re.search("^[ -]*\xa0|:\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, found.start()) + 1
        return f"; line {line} has a no-break space, so type an ordinary one there"
    return ""


def config_error(path: Path | None, problem: str) -> ConfigError:
    return ConfigError(f"{path or 'the default config'}: {problem}")


def merge(under: Json, over: Json) -> Json:
    """Lay one mapping over another. A section left empty changes nothing."""
    merged = dict(under)
    for key, value in over.items():
        if isinstance(under.get(key), dict) and isinstance(value, dict | None):
            merged[key] = merge(under[key], value or {})
        else:
            merged[key] = value
    return merged


def _explain(error: ValidationError) -> str:
    # A misspelt key also makes the right one missing, and is the more useful of the two to hear about.
    first = min(error.errors(), key=lambda item: item["type"] not in ("extra_forbidden", "invalid_key"))
    key = ".".join(map(str, first["loc"]))
    if first["type"] in ("extra_forbidden", "invalid_key"):
        if key == "router.learning.tool_weight":
            return f"{key}: delete it, since the router now learns only from evidence and feedback"
        if ":" in str(first["loc"][-1]):
            # What follows the colon is a value, and may be a secret.
            return f"{key.partition(':')[0]}: put a space after the colon"
        if str(first["loc"][-1]).isdigit():
            return f"{key}: unknown key; write numbers with a decimal point and no commas, such as 2.50"
        return f"{key}: unknown key; {suggest(str(first['loc'][-1]), sibling_keys(first['loc']))}"
    if first["type"] == "missing":
        return f"{key}: is required; add it"
    if first["type"] in ("decimal_parsing", "decimal_type"):
        return f"{key}: should be dollars with a decimal point and no separators, such as 2.50"
    if first["type"] in ("model_type", "dict_type"):
        return f"{key}: should hold keys and values, indented below it or in {{braces}}"
    return describe_invalid(first)
