"""Which of a document's pages are read."""

import re

from tuppence.core.text import count
from tuppence.tools.documents.kinds import Extent, PastLimit, Unreadable

_RANGE = re.compile(r"\s*(\d{1,6})\s*(?:(-)\s*(\d{0,6})\s*)?")


def chosen_pages(extent: Extent, total: int, most: int) -> tuple[list[int], list[str]]:
    """Their indexes, and a line that says how to get any that were asked for and are left."""
    if extent.pages is None and total > most:
        raise PastLimit(f"has {total:,} pages, and the limit is {most:,}; split it")
    wanted: set[int] = set()
    for part in (extent.pages or "1-").split(","):
        if not (found := _RANGE.fullmatch(part)):
            raise Unreadable("was not read: write pages as 3, 1-5 or 1,4")
        first, last = int(found[1]), int(found[3] or (total if found[2] else found[1]))
        if not 1 <= first <= min(last, total):
            raise Unreadable(f"has {count(total, 'page')}, and no page {part.strip()}")
        wanted.update(range(first - 1, min(last, total)))
    pages = sorted(wanted)
    more = [f'[It has {total} pages. Continue with pages="{page + 1}-".]' for page in pages[most : most + 1]]
    return pages[:most], more
