"""A tiny shop: two look-ups, its mail, and a refund that waits for a person's approval."""

import email
from email import policy
from email.message import EmailMessage
from pathlib import Path

from tuppence import ToolError, current_call, tool

ORDERS = {1041: {"sku": "STOVE-1", "paid_usd": 39}, 1042: {"sku": "TENT-2", "paid_usd": 149}}
UNITS = {"STOVE-1": 12, "TENT-2": 0}
MAIL = Path(__file__).with_name("mail")


@tool(effect="read")
def order(order_id: int) -> dict[str, object]:
    """Look up what was bought in an order, and for how much."""
    if order_id not in ORDERS:
        raise ToolError(f"There is no order {order_id}.")
    return ORDERS[order_id]


@tool(effect="read")
def stock(sku: str) -> int:
    """Look up the units in stock for one SKU."""
    if sku not in UNITS:
        raise ToolError(f"There is no SKU {sku}.")
    return UNITS[sku]


@tool(effect="dangerous", idempotent=True)
def refund(order_id: int) -> str:
    """Refund an order in full."""
    amount, call = order(order_id)["paid_usd"], current_call()
    # One file for each key makes a repeat harmless. A payment API takes the key in the same way.
    (call.workspace / f"refund-{call.idempotency_key}.txt").write_text(f"Order {order_id}: ${amount}\n")
    return f"Refunded ${amount} for order {order_id}."


@tool(effect="read")
def inbox() -> list[dict[str, str]]:
    """List the mail that is waiting, oldest first."""
    files = sorted(MAIL.glob("*.eml"), key=lambda file: (file.stat().st_mtime, file.name))
    messages = (email.message_from_bytes(file.read_bytes(), policy=policy.default) for file in files)
    return [
        {"from": str(each["from"]), "subject": str(each["subject"]), "text": _text(each)} for each in messages
    ]


def _text(message: EmailMessage) -> str:
    body = message.get_body(("plain", "html"))
    return body.get_content()[:2000] if body else ""
