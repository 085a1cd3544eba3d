"""Tells this machine and its own network from outside hosts, which alone are reached through a proxy."""

import socket
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import psutil

LOOKUP_TIMEOUT_S = 1
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_PRIVATE_V4 = (
    "127.0.0.0/8",
    "10.0.0.0/8",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "169.254.0.0/16",
    "100.64.0.0/10",
)
"""The last is Tailscale's."""
_PRIVATE_V6 = ("::1/128", "fc00::/7", "fe80::/10")
_PRIVATE_DOMAINS = (".localhost", ".local", ".localdomain", ".lan", ".internal", ".home.arpa")


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def is_nearby(url: str) -> bool:
    """Whether it is on this machine or on a private network."""
    parts = urlsplit(url)
    host = (parts.hostname or "").rstrip(".")
    if is_loopback(url) or host in _own_hosts() or host.endswith(_PRIVATE_DOMAINS):
        return True
    with suppress(ValueError):
        return _is_private(host)
    if "." not in host:
        return True
    # Outside services use TLS, and behind a proxy the look-up of their names may hang or be answered falsely.
    addresses = _addresses_of(host) if parts.scheme == "http" else []
    return bool(addresses) and all(map(_is_private, addresses))


def proxy_for(url: str) -> str | None:
    """The environment's proxy for a URL. Never one for a nearby host: it would take prompts and tokens away."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    exempt = [entry.strip() for entry in proxies.get("no", "").split(",")]
    with suppress(ValueError):
        if "*" in exempt or _is_in(parts.hostname or "", exempt):
            return None
    return None if is_nearby(url) else _with_scheme(proxy)


def client_options(url: str) -> dict[str, Any]:
    """For an HTTP client that talks to this address alone."""
    # Without `trust_env` the client would not find the certificates that the environment names.
    import httpx2  # Here, since every process loads this module and few make requests.

    return {"proxy": proxy_for(url), "trust_env": False, "verify": httpx2.create_ssl_context()}


def proxy_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Proxy variables that exempt nearby hosts, for libraries that read them, such as Ray and the model hub."""
    proxies = {name: value for name, value in env.items() if name.lower() in _PROXY_VARIABLES and value}
    if not proxies:
        return {}
    direct = env.get("no_proxy") or env.get("NO_PROXY") or ""
    if direct.strip() != "*":
        # Some libraries refuse an IPv6 range, and the hub's matches no range, so its mirror is named.
        hosts = [*direct.split(","), *_own_hosts(), *_PRIVATE_V4, *_PRIVATE_DOMAINS]
        with suppress(ValueError):
            if (mirror := env.get("HF_ENDPOINT")) and is_nearby(mirror):
                hosts.append(urlsplit(mirror).hostname or "")
        direct = ",".join(dict.fromkeys(filter(None, hosts)))
    proxies = {name: _with_scheme(value) for name, value in proxies.items()}
    return proxies | {"no_proxy": direct, "NO_PROXY": direct}


def _own_hosts() -> list[str]:
    hosts = [*_OWN_HOSTS, socket.gethostname().lower()]
    with suppress(OSError):
        found = (each for card in psutil.net_if_addrs().values() for each in card)
        families = (socket.AF_INET, socket.AF_INET6)
        hosts += [each.address.partition("%")[0] for each in found if each.family in families]
    return hosts


def _is_private(address: str) -> bool:
    """Raises `ValueError` for a name."""
    return _is_in(address, (*_PRIVATE_V4, *_PRIVATE_V6)) or address in _own_hosts()


def _is_in(host: str, networks: Iterable[str]) -> bool:
    address = ip_address(host)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    for network in networks:
        with suppress(ValueError):
            if address in ip_network(network, strict=False):
                return True
    return False


@cache
def _addresses_of(host: str) -> list[str]:
    """Empty if the name is not resolved in time."""
    found: list[str] = []

    def look_up() -> None:
        with suppress(OSError, UnicodeError):
            found.extend([str(info[4][0]) for info in socket.getaddrinfo(host, None)])

    thread = threading.Thread(target=look_up, daemon=True)
    thread.start()
    thread.join(LOOKUP_TIMEOUT_S)
    return [*found]


def _with_scheme(proxy: str) -> str:
    """Desktops write `socks://` for SOCKS5."""
    return proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"
