"""Reading prompts and recorded outcomes from JSON Lines, plain or gzipped."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TypeVar

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from tuppence.core.errors import InvalidRequest, TooLarge, describe_invalid
from tuppence.core.paths import typed_path
from tuppence.core.requests import Name, Words

MAX_LINE_CHARS = 10_000_000

_Size = Annotated[float, Field(ge=0, le=1e9)]


class RecordedResult(BaseModel):
    score: Annotated[float, Field(ge=0, le=1)] | None
    output_tokens: _Size | None = None
    output_chars: _Size | None = None


class PromptRow(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    id: JsonValue = None
    prompt: Words


class OutcomeRow(BaseModel):
    prompt: Words
    results: dict[Name, RecordedResult | None]


R = TypeVar("R", bound=BaseModel)


def read_rows(path: Path, form: type[R]) -> Iterator[tuple[int, R]]:
    """Each row with its line number, one at a time."""
    for number, line in enumerate(_lines(path), 1):
        if len(line) > MAX_LINE_CHARS:
            raise TooLarge(f"{path}, line {number}: is over the limit of {MAX_LINE_CHARS:,} characters")
        # Files that were joined end to end may each have brought a byte order mark.
        if not (line := line.lstrip("\ufeff").strip()):
            continue
        try:
            yield number, form.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            cause = describe_invalid(first) if first["loc"] else "should be one whole JSON object"
            raise InvalidRequest(f"{path}, line {number}: {cause}") from None


def _lines(path: Path) -> Iterator[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(typed_path(path), "rt", encoding="utf-8-sig") as file:
            while line := file.readline(MAX_LINE_CHARS + 1):
                yield line
    except UnicodeDecodeError:
        raise InvalidRequest(
            f"{path} is not UTF-8 text; save it so, or end its name in .gz if gzipped"
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidRequest(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
