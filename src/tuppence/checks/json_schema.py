"""JSON Schema validation that always ends, whatever the schema and the answer."""

import json
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import FormatChecker, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from tuppence.checks.cpu_limit import CpuLimit
from tuppence.core.messages import Json
from tuppence.core.schemas import dialect, subschemas
from tuppence.core.text import shorten

MAX_PROBLEMS = 5
_FORMATS = FormatChecker(("date", "email", "ipv4", "ipv6", "uuid"))
"""The formats that need no optional package, so that every installation gives the same verdict."""

Errors = Iterator[ValidationError]


def problems(value: Any, schema: Json, cpu_limit: CpuLimit) -> list[str]:
    """The first few ways in which a value breaks a schema."""
    base, schema = _prepared(json.dumps(schema))
    keywords = base.VALIDATORS | _own_keywords(cpu_limit)
    timed = {name: _timed(keyword, cpu_limit) for name, keyword in keywords.items()}
    bounded = validators.extend(base, timed)  # type: ignore[no-untyped-call]
    # An empty registry, since the default one would fetch a remote $ref.
    errors = bounded(schema, registry=Registry(), format_checker=_FORMATS).iter_errors(value)
    try:
        return [_in_words(best_match([error])) for error in islice(errors, MAX_PROBLEMS)]
    except RecursionError:
        return ["it is nested too deeply, or the schema refers to itself without end"]
    except (Unresolvable, OverflowError) as error:
        return [f"it cannot be checked: {shorten(str(error), 120)}"]


@lru_cache(maxsize=64)
def _prepared(text: str) -> tuple[Any, Json]:
    """Strips `$schema`, at which jsonschema would go back to its own keywords, which have no time limit."""
    schema = json.loads(text)
    base = dialect(schema)
    for part in list(subschemas(schema)):
        part.pop("$schema", None)
    return base, schema


def _in_words(error: ValidationError) -> str:
    message = error.message
    if len(shown := repr(error.instance)) > 60:
        message = message.replace(shown, "the value")
    return f"at {shorten(error.json_path, 80)}, {shorten(message, 200)}"


def _timed(keyword: Callable[..., Any], cpu_limit: CpuLimit) -> Callable[..., Any]:
    def run(*arguments: Any) -> Any:
        cpu_limit.left_s()
        return keyword(*arguments)

    return run


def _own_keywords(cpu_limit: CpuLimit) -> dict[str, Callable[..., Errors]]:
    """Replacements for the keywords that use `re` (which cannot time out), take quadratic time or divide floats."""

    def pattern(validator: Any, wanted: str, value: Any, schema: Json) -> Errors:
        if isinstance(value, str) and not cpu_limit.matches(wanted, value):
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def pattern_properties(validator: Any, wanted: Json, value: Any, schema: Json) -> Errors:
        for key in value if isinstance(value, dict) else ():
            for name, part in wanted.items():
                if cpu_limit.matches(name, key):
                    yield from validator.descend(value[key], part, path=key)

    def additional_properties(validator: Any, wanted: Any, value: Any, schema: Json) -> Errors:
        for key in value if isinstance(value, dict) else ():
            if key in schema.get("properties", ()):
                continue
            if any(cpu_limit.matches(name, key) for name in schema.get("patternProperties", ())):
                continue
            if wanted is False:
                yield ValidationError(f"the key {key!r} is not allowed")
            else:
                yield from validator.descend(value[key], wanted, path=key)

    def unique_items(validator: Any, wanted: bool, value: Any, schema: Json) -> Errors:
        if wanted and isinstance(value, list) and len(set(map(hashable, value))) < len(value):
            yield ValidationError("an item occurs twice")

    def multiple_of(validator: Any, wanted: float, value: Any, schema: Json) -> Errors:
        if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(wanted)):
            yield ValidationError(f"{value!r} is not a multiple of {wanted}")

    return {
        "multipleOf": multiple_of,
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": unique_items,
    }


def hashable(value: Any) -> object:
    """A hashable form that is equal where the JSON values are: 1 is 1.0 but not true, and keys have no order."""
    if isinstance(value, dict):
        return frozenset((key, hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(hashable, value))
    return str(value).encode() if isinstance(value, bool) else value
