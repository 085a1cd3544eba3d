"""Posts alerts as JSON to the operator's webhook."""

from datetime import UTC, datetime
from urllib.parse import quote

import httpx2

from tuppence.config.network import client_options
from tuppence.messaging.delivery import NotDelivered
from tuppence.messaging.outbox import OutboxMessage

TIMEOUT_S = 10
_MARKUP = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


async def post_to(url: str, message: OutboxMessage) -> None:
    """`text` is for Slack and its like, which would read brackets as links and mentions."""
    body = {
        "id": message.id,
        "at": datetime.fromtimestamp(message.at, UTC).isoformat(),
        "kind": message.kind,
        "task_id": message.task_id,
        "message": message.text,
        "text": message.text.translate(_MARKUP),
    }
    try:
        async with (
            httpx2.AsyncClient(timeout=TIMEOUT_S, **client_options(url)) as http,
            http.stream(
                "POST", url, json=body, headers={"Idempotency-Key": quote(message.id, safe=":")}
            ) as response,
        ):
            if not response.is_success:
                raise NotDelivered(f"the webhook answered with HTTP {response.status_code}")
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # The error's own words may hold the address.
        raise NotDelivered(f"the webhook could not be reached: {type(error).__name__}") from None
