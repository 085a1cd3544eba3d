"""Joining a Ray cluster that is already running, with a quick and plain refusal where that cannot work."""

import logging
import os
import socket
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import ray

from tuppence.actors.remote import NAMESPACE
from tuppence.core.errors import ConfigError

CONNECT_TIMEOUT_S = 5
HEAD = "node:__internal_head__"
_FORM = "give `auto`, or the head's HOST:PORT as `ray start` printed it, such as 127.0.0.1:6379"
_TOKEN = "set RAY_AUTH_MODE=token, and put the cluster's token in ~/.ray/auth_token or RAY_AUTH_TOKEN"
_ON_HEAD = "run `tuppence up` on the head, which keeps the ledger and serves the API"


def join(address: str) -> Any:
    """Returns Ray's context for the cluster."""
    if address != "auto":
        _check_reachable(address)
    try:
        context = ray.init(address=address, namespace=NAMESPACE, logging_level=logging.WARNING)
    except ray.exceptions.AuthenticationError:
        raise _refusal(address, f"it refused the token; {_TOKEN}") from None
    except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        hint = "" if os.environ.get("RAY_AUTH_MODE") == "token" else f"; if it has a token, {_TOKEN}"
        raise _refusal(address, f"{cause}{hint}") from None
    here = ray.get_runtime_context().get_node_id()
    nodes = ray.nodes()  # type: ignore[no-untyped-call]
    if not any(node["NodeID"] == here and HEAD in node["Resources"] for node in nodes):
        raise _refusal(address, f"this machine is one of its workers; {_ON_HEAD}")
    return context


def _check_reachable(address: str) -> None:
    """Fails at once, where Ray itself would try for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if "/" in address or not host or not port:
        raise _refusal(address, _FORM)
    try:
        with socket.create_connection((host, port), CONNECT_TIMEOUT_S) as connection:
            ours, theirs = connection.getsockname()[0], connection.getpeername()[0]
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise _refusal(address, f"{cause.lower()}; check that `ray start --head` is running there") from None
    if ours != theirs and not ip_address(theirs).is_loopback:
        raise _refusal(address, f"that is another machine; {_ON_HEAD}")


def _refusal(address: str, problem: str) -> ConfigError:
    return ConfigError(f"cannot join Ray at {address}: {problem}")
