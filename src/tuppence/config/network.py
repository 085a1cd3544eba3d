"""Recognises this machine's addresses, and chooses the HTTP proxy for the others."""

from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy")
_OWN_HOSTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


def is_loopback(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def proxy_for(url: str) -> str | None:
    """The environment's proxy for a URL. Never one for loopback: it would take prompts and tokens off the machine."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or is_loopback(url) or proxy_bypass(parts.netloc):
        return None
    return _with_scheme(proxy)


def client_options(url: str) -> dict[str, Any]:
    """For an HTTP client that talks to this address alone."""
    # Without `trust_env` the client would not find the certificates that the environment names.
    return {"proxy": proxy_for(url), "trust_env": False, "verify": httpx2.create_ssl_context()}


def proxy_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Proxy variables that exempt this machine, for libraries that read them, such as Ray and the model hub."""
    proxies = {name: value for name, value in env.items() if name.lower() in _PROXY_VARIABLES and value}
    if not proxies:
        return {}
    direct = env.get("no_proxy") or env.get("NO_PROXY") or ""
    if direct.strip() != "*":
        direct = ",".join(dict.fromkeys(filter(None, (*direct.split(","), *_OWN_HOSTS))))
    proxies = {name: _with_scheme(value) for name, value in proxies.items()}
    return proxies | {"no_proxy": direct, "NO_PROXY": direct}


def _with_scheme(proxy: str) -> str:
    """Desktops write `socks://` for SOCKS5."""
    return proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"
