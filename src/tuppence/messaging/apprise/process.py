"""The only importer of Apprise. Each line of stdin is a message, and is answered with its problem, or with none."""

import json
import logging
import re
import sys
from itertools import accumulate

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, OverflowMode

NAME = "Tuppence"
MAX_PARTS = 25
PROBLEM_CHARS = 2000
CUT = "\n[The rest is too long to send.]"
DISCORD_NO_PREVIEWS = 4
NTFY_JSON_BYTES = 7000
"""ntfy takes a text of 4 KB in JSON of 8 KB, where Apprise counts characters. This leaves room for a title."""

VERBATIM = frozenset({"mailto", "ntfy", "json", "form", "xml", "syslog"})
"""Services that mention nobody and draw no markup."""
MARKDOWN = frozenset({"discord", "guilded", "fluxer", "mmost", "zulip", "revolt"})
"""Services that draw Markdown in what Apprise sends them as plain text. It escapes for the rest itself."""
_MENTION = re.compile(r"(?<![\w/])@(?=\S)|@(?=everyone|here|channel|all\b|room\b)|<(?=/?at>|users/)", re.I)
_URL_OR_MARKUP = re.compile(r"(https?://[^\s<>\[\]()*`|~\\]+)|([\\*_~`|\[\]<>]|^#)", re.M)


def inert(text: str, schemes: set[str]) -> str:
    """A zero-width space breaks a mention, and does not show."""
    if schemes & VERBATIM:
        return text
    text = _MENTION.sub("\\g<0>\u200b", text)
    return _URL_OR_MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", text) if schemes & MARKDOWN else text


def deliver(url: str, title: str, text: str) -> str:
    # With no icons to fetch and no redirects, only the place is called.
    asset = AppriseAsset(
        app_id=NAME,
        app_desc=NAME,
        app_url="",
        image_url_mask="",
        image_url_logo="",
        http_redirects=False,
        async_mode=False,
    )
    if (service := Apprise.instantiate(url, asset=asset)) is None:
        return "Apprise cannot use its URL; check that against the service's page in Apprise's documentation"
    schemes = _schemes(service)
    service.overflow_mode = OverflowMode.SPLIT
    if hasattr(service, "flags") and "discord" in schemes:
        # A preview would have Discord fetch whatever address a model wrote.
        service.flags = (service.flags or 0) | DISCORD_NO_PREVIEWS
    if "ntfy" in schemes and (fitting := _chars_that_fit_ntfy(text)) < len(text):
        service.body_maxlen = fitting
    room = MAX_PARTS * service.body_maxlen
    body = inert(text if len(text) <= room else text[: room - len(CUT)] + CUT, schemes)
    subject = inert(" ".join(title.split()) or NAME, schemes)
    with Apprise(service, asset=asset).notify(body, subject, body_format=NotifyFormat.TEXT) as result:
        said = (entry.message for entry in result.logs())
        return "" if result else next(said, "the service did not take it")


def _chars_that_fit_ntfy(text: str) -> int:
    """Whichever of the text's characters they are."""
    sizes = (max(2 * len(char.encode()), len(json.dumps(char)) - 2) for char in text)
    return sum(total <= NTFY_JSON_BYTES for total in accumulate(sorted(sizes, reverse=True)))


def _schemes(service: NotifyBase) -> set[str]:
    given = (getattr(service, name, None) or () for name in ("protocol", "secure_protocol"))
    return {scheme for each in given for scheme in ((each,) if isinstance(each, str) else each)}


def main() -> None:
    logging.getLogger("apprise").setLevel(logging.WARNING)
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        print(json.dumps(deliver(**json.loads(line))[:PROBLEM_CHARS]), file=replies, flush=True)


if __name__ == "__main__":
    main()
