"""The doctor's checks on keys and ports."""

from collections.abc import Iterator

from tuppence.config.home import Home
from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.doctor.findings import Diagnosis
from tuppence.service.ports import port_problem
from tuppence.service.record import Record
from tuppence.service.variables import is_stand_in


def keys(settings: Settings) -> Diagnosis:
    config = settings.config
    listed = (
        config.models[name] for names in config.tiers.values() for name in names if name in config.models
    )
    wanted = sorted({name for model in listed if (name := config.providers[model.provider].api_key_env)})
    found = [name for name in wanted if name in settings.secrets]
    missing = [name for name in wanted if name not in found]
    shown = ", ".join(
        f"{name} in the running service" if is_stand_in(settings.secrets[name]) else name for name in found
    )
    if not wanted:
        return Diagnosis("keys", "ok", "no model in the tiers needs one")
    if not found:
        return Diagnosis(
            "keys", "note", "none is set, so no cloud model is used", f"export {' or '.join(missing)}"
        )
    if skipped := [name for name in missing if any(name in warning for warning in settings.warnings)]:
        detail = f"set: {shown}; the models that need {', '.join(skipped)} are skipped"
        return Diagnosis("keys", "note", detail, f"export {' and '.join(skipped)}")
    return Diagnosis("keys", "ok", f"set: {shown} (`--live` tries them, for a few cents)")


def api_port(config: Config, home: Home) -> Diagnosis:
    server = config.server
    place = f"{server.host}:{server.port}"
    if (record := Record.read(home)) and record.url == server.url:
        return Diagnosis("port", "ok", f"{place} is this home's running service")
    if problem := port_problem(server.host, server.port):
        return Diagnosis("port", "problem", f"{place}: {problem}", "free it, or set another server.port")
    return Diagnosis("port", "ok", f"{place} is free")


def other_ports(config: Config, home: Home) -> Iterator[Diagnosis]:
    for key in () if Record.read(home) else ("dashboard_port", "metrics_port"):
        if problem := port_problem("127.0.0.1", port := getattr(config.server, key)):
            yield Diagnosis(
                key, "note", f"{port}: {problem}, so any free port is taken", f"set another server.{key}"
            )
