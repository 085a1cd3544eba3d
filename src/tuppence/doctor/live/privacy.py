"""Making a live check's report fit to publish."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

from tuppence.config.loader import packaged
from tuppence.config.network import is_loopback
from tuppence.config.settings import Model, Settings
from tuppence.core.redaction import redact_private
from tuppence.core.text import redact, shorten, well_formed

DETAIL_CHARS = 400
_ACCOUNT_WORDS = re.compile(
    r"[\w-]*\*{3,}[\w-]*"  # A key as providers quote it, with its middle starred.
    r"|\b(?:org|proj|user|acct|team)[-_](?=[a-z]*[A-Z\d])[A-Za-z\d]{8,}"
    r"|\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b"
)
_ADDRESS = re.compile(r"\b(?!127\.)\d{1,3}(?:\.\d{1,3}){3}\b")


def describe(model: Model) -> str:
    model_id = Path(model.id).name if Path(model.id).is_absolute() else model.id
    if (endpoint := model.endpoint) is None:
        return f"{model_id}, run by Tuppence"
    url = endpoint.base_url
    place = "on this machine" if is_loopback(url) else f"at {_public_host(url) or 'a host of its own'}"
    return f"{model_id} {place}, by {endpoint.api}"


def publishable(text: str, model: Model, settings: Settings) -> str:
    """Without keys, account ids, the operator's own hosts and the user's folder, which errors may quote."""
    text = redact(well_formed(text), settings.secrets.values())
    if model.endpoint:
        url = urlsplit(base_url := model.endpoint.base_url)
        text = redact(text, [unquote(part or "") for part in (url.password, url.username, url.query)])
        if url.hostname and not (is_loopback(base_url) or _public_host(base_url)):
            own = rf"(?i)(?<![\w.-]){re.escape(url.hostname)}(?![\w-])[^\s'\"]*"
            text = re.sub(own, "[host]", text)
    text = re.sub(r"/(?:home|Users)/[^/\s]+", "~", text)
    text = _ADDRESS.sub("[host]", _ACCOUNT_WORDS.sub("[id]", shorten(text, 4 * DETAIL_CHARS)))
    return shorten(redact_private(text), DETAIL_CHARS)


def _public_host(url: str) -> str | None:
    host = urlsplit(url).hostname
    return host if any(host in hosts for hosts in packaged("traits")["dialects"].values()) else None
