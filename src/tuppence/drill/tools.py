"""The drill's stand-in tools. A copy of this file runs in the scratch folder, and logs its effects there."""

import asyncio
from pathlib import Path

from tuppence import ToolError, current_call, tool

EFFECTS = "effects.log"
STALL = "stall"
"""While a file of this name exists, a write takes effect and does not report back."""


@tool(effect="read")
async def find_order(order: str) -> str:
    """Look up an order."""
    raise ToolError(f"the order database has no record that matches {order}")


@tool
async def refund(order: str) -> str:
    """Refund an order."""
    await _take_effect(f"refund {order}")
    return f"refunded {order}"


@tool(idempotent=True)
async def ship(order: str) -> str:
    """Ship an order. The carrier acts once on each idempotency key."""
    await _take_effect(f"ship {order} {current_call().idempotency_key}")
    return f"shipped {order}"


async def _take_effect(line: str) -> None:
    with Path(__file__).with_name(EFFECTS).open("a") as log:
        log.write(f"{line}\n")
    while Path(__file__).with_name(STALL).exists():  # noqa: ASYNC110
        await asyncio.sleep(0.05)
