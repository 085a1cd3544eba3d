"""The process that reads one document. Its standard input is a file, whose bytes it replaces with the result."""

import json
import os
import resource
import sys
from contextlib import suppress
from dataclasses import asdict, replace
from io import BytesIO

from tuppence.core.messages import Json
from tuppence.core.text import shorten, well_formed
from tuppence.tools.documents.kinds import MAX_TEXT_CHARS, Document, Extent, PastLimit, Unreadable
from tuppence.tools.documents.packages import office_kind

MAX_UNPACKED_BYTES = 100_000_000


def parse(kind: str, data: bytes, extent: Extent) -> Document:
    # Each document pays for its imports, so it loads only its own.
    if kind == "pdf":
        from tuppence.tools.documents.pdf import read_pdf as read
    elif kind == "image":
        from tuppence.tools.documents.pictures import read_image as read
    elif office_kind(BytesIO(data), MAX_UNPACKED_BYTES) == "word":
        from tuppence.tools.documents.word import read_word as read
    else:
        from tuppence.tools.documents.workbook import read_workbook as read

    document = read(data, extent)
    if len(document.text) > MAX_TEXT_CHARS:
        raise PastLimit(f"holds over {MAX_TEXT_CHARS:,} characters; split it")
    if not (document.has_words or document.images or extent.pages is not None):
        raise Unreadable("holds no text and no picture")
    return replace(document, text=well_formed(document.text).replace("\0", ""))


def _reply(job: Json, data: bytes) -> Json:
    try:
        return asdict(parse(job["kind"], data, Extent(job["max_images"], job["pages"])))
    except Unreadable as error:
        return {"problem": str(error), "past_limit": isinstance(error, PastLimit)}
    except MemoryError:
        problem = f"needs over {job['memory_bytes']:,} bytes of memory to read; split it"
        return {"problem": problem, "past_limit": True}
    except Exception as error:  # Each parser has errors of its own.
        cause = shorten(str(error) or type(error).__name__, 120)
        return {"problem": f"is damaged ({cause}); save it again", "past_limit": False}


def main(job: Json) -> None:
    limits = {
        resource.RLIMIT_CPU: (job["cpu_s"], job["cpu_s"] + 1),
        resource.RLIMIT_DATA: (job["memory_bytes"],) * 2,
        resource.RLIMIT_CORE: (0, 0),
    }
    for name, values in limits.items():
        with suppress(ValueError, OSError):  # A lower limit is in force already, or the system has none.
            resource.setrlimit(name, values)
    with os.fdopen(0, "r+b") as channel:
        reply = _reply(job, channel.read())
        channel.seek(0)
        channel.truncate()
        channel.write(json.dumps(reply).encode())


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
