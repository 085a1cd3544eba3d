"""Checking a delivery's signature on its raw body, as each sender makes it."""

import base64
import hashlib
import hmac
import re

from tuppence.core.errors import Unauthorized
from tuppence.webhooks.config import Scheme

HEADERS: dict[Scheme, str] = {
    "github": "X-Hub-Signature-256",
    "stripe": "Stripe-Signature",
    "shopify": "X-Shopify-Hmac-Sha256",
}
STRIPE_TOLERANCE_S = 300
"""The same as in Stripe's own libraries."""

_TIMESTAMP = re.compile(r"[0-9]{1,15}")
_STRIPE_COUNTER = re.compile(rb'"pending_webhooks": ?\d+')


def check_signature(scheme: Scheme, header: str, body: bytes, secret: str, now: float) -> None:
    """Raises Unauthorized."""
    header, signed_at = header.strip(), None
    if scheme == "github":
        expected, given = f"sha256={_mac(secret, body).hex()}", [header.lower()]
    elif scheme == "shopify":
        expected, given = base64.b64encode(_mac(secret, body)).decode(), [header]
    else:
        # While a secret is being replaced, there is a v1 for the old one and another for the new.
        pairs = [part.strip().partition("=")[::2] for part in header.split(",")]
        signed_at = next((value for name, value in pairs if name == "t"), "")
        if not _TIMESTAMP.fullmatch(signed_at):
            raise Unauthorized(f"{HEADERS[scheme]} has no timestamp")
        expected = _mac(secret, f"{signed_at}.".encode() + body).hex()
        given = [value.lower() for name, value in pairs if name == "v1"]
    if not any(hmac.compare_digest(expected.encode(), each.encode()) for each in given):
        raise Unauthorized(f"{HEADERS[scheme]} does not match this body and the hook's secret")
    if signed_at and abs(now - int(signed_at)) > STRIPE_TOLERANCE_S:
        raise Unauthorized(
            f"{HEADERS[scheme]} was made over {STRIPE_TOLERANCE_S} s from this machine's time; check its clock"
        )


def content_id(scheme: Scheme, body: bytes) -> str:
    """The same for every delivery of one event. No header counts, since anyone who replays it can change those."""
    if scheme == "stripe":
        # It says how many endpoints have yet to answer, so a retry's may be lower.
        body = _STRIPE_COUNTER.sub(b"", body)
    return hashlib.sha256(body).hexdigest()


def _mac(secret: str, message: bytes) -> bytes:
    return hmac.digest(secret.encode(), message, "sha256")
