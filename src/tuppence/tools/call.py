"""Validates the tool call that a model asked for, and runs it."""

import asyncio
import difflib
import json
import math
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry

from tuppence.core.messages import Json, ToolCall
from tuppence.core.text import well_formed
from tuppence.tools.base import Tool, ToolContext, ToolOutcome
from tuppence.tools.output import has_surrogate, masked_and_clipped, outcome_of, truncate
from tuppence.tools.python.decorator import running_call

# Checking happens on the event loop, so these bound its time as well as its memory.
MAX_ARGUMENT_CHARS = 1_000_000
MAX_VALUES = 5_000
MAX_DEPTH = 32

MAX_PROBLEMS = 5
MAX_NAMES_LISTED = 40
CLEANUP_S = 2.0
"""How long a cancelled tool may take to kill its processes and run its `finally` blocks."""

_TOO_DEEP = f"they are nested too deeply (the limit is {MAX_DEPTH} levels)"


def check_call(call: ToolCall, allowed: Mapping[str, Tool]) -> tuple[Tool, Json] | str:
    """The tool and its arguments, or an error for the model that names the cause."""
    tool = allowed.get(call.name)
    if tool is None:
        listed = f"The tools are: {_listing(allowed)}." if allowed else "This task has no tools."
        return well_formed(
            f"There is no tool named {_quote(call.name)}.{_did_you_mean(call.name, allowed)} {listed}"
        )
    arguments = _parse(call.arguments)
    if isinstance(arguments, str):
        return well_formed(f"Bad arguments for {call.name}: {arguments}.")
    schema = tool.accepts or tool.spec.parameters
    validator = _validator(json.dumps(schema))
    arguments = _without_needless_nulls(arguments, schema, validator)
    errors = islice(validator.iter_errors(arguments), MAX_PROBLEMS)
    problems = dict.fromkeys(_explain(error, tool) for error in errors)
    if problems:
        return well_formed(f"Bad arguments for {call.name}: {'; '.join(problems)}.")
    return tool, arguments


async def run_tool(tool: Tool, arguments: Json, context: ToolContext, max_output_chars: int) -> ToolOutcome:
    """Run a checked call. Raises nothing but the caller's own cancellation."""
    # In a task of its own, a tool that swallows its cancellation cannot hold the caller past the timeout.
    running = asyncio.create_task(_attempt(tool, arguments, context))
    try:
        finished, _ = await asyncio.wait([running], timeout=None if tool.keeps_time else tool.timeout_s)
    finally:
        if running.cancel():
            await asyncio.wait([running], timeout=CLEANUP_S)
    if not finished:
        outcome = _timed_out(tool)
    elif running.cancelled():
        outcome = ToolOutcome(f"CancelledError: {tool.spec.name} was cancelled from within.", "broken")
    else:
        outcome = running.result()
    return masked_and_clipped(outcome, context.secret_env, max_output_chars)


async def _attempt(tool: Tool, arguments: Json, context: ToolContext) -> ToolOutcome:
    assert tool.run is not None
    running_call.set(context)
    try:
        result = await tool.run(arguments, context)
        return ToolOutcome(result) if isinstance(result, str) else result
    except (asyncio.CancelledError, GeneratorExit):
        raise
    except BaseException as error:
        return _timed_out(tool) if tool.keeps_time and isinstance(error, TimeoutError) else outcome_of(error)


def _timed_out(tool: Tool) -> ToolOutcome:
    doubt = "" if tool.effect == "read" else " It may or may not have had its effect."
    return ToolOutcome(f"{tool.spec.name} timed out after {tool.timeout_s:g} s.{doubt}", "unknown")


def _parse(text: str) -> Json | str:
    if len(text) > MAX_ARGUMENT_CHARS:
        return f"they are too large ({len(text):,} characters; the limit is {MAX_ARGUMENT_CHARS:,})"
    if not text.strip():
        return {}
    try:
        value = json.loads(text)
    except RecursionError:
        return _TOO_DEEP
    except json.JSONDecodeError as error:
        return f"they are not valid JSON ({error})"
    except ValueError:
        return "they hold a number that is too large"
    if not isinstance(value, dict):
        return f"they must be a JSON object, not {'an array' if isinstance(value, list) else _quote(value)}"
    return _find_bad_value(value) or value


def _find_bad_value(arguments: Json) -> str | None:
    """Finds values that Python's JSON parser accepts but a tool, the journal or a provider cannot handle."""
    pending: list[tuple[Any, int]] = [(arguments, 1)]
    count = 0
    while pending:
        value, depth = pending.pop()
        if isinstance(value, dict | list):
            if depth > MAX_DEPTH:
                return _TOO_DEEP
            if (count := count + len(value)) > MAX_VALUES:
                return f"they are too large (the limit is {MAX_VALUES:,} values)"
            inner = [*value, *value.values()] if isinstance(value, dict) else value
            pending += [(item, depth + 1) for item in inner]
        elif isinstance(value, float) and not math.isfinite(value):
            return f"they are not valid JSON ({_quote(value)} is not a finite number)"
        elif isinstance(value, str) and has_surrogate(value):
            return "a string holds a lone surrogate (\\ud800 to \\udfff), which is not a character"
    return None


def _skip_keyword(*_: object) -> Iterator[ValidationError]:
    return iter(())


# Neither keyword can be checked in bounded time here: one backtracks and the other is quadratic.
_Checker = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {"pattern": _skip_keyword, "uniqueItems": _skip_keyword}
)


@lru_cache(maxsize=4096)
def _validator(schema_json: str) -> Validator:
    # An empty registry keeps a `$ref` from being fetched over the network.
    validator: Validator = _Checker(json.loads(schema_json), registry=Registry())
    return validator


def _without_needless_nulls(arguments: Json, schema: Json, validator: Validator) -> Json:
    """Models often send null for an optional argument that they mean to leave out."""
    properties, required = schema.get("properties", {}), schema.get("required", ())
    return {
        name: value
        for name, value in arguments.items()
        if value is not None
        or name in required
        or validator.evolve(schema=properties.get(name, True)).is_valid(None)
    }


def _explain(error: ValidationError, tool: Tool) -> str:
    error = best_match([error])
    where = truncate(".".join(map(str, error.absolute_path)))
    prefix = f"{where}." if where else ""
    rule: Any = error.validator_value
    given: Any = error.instance
    schema: Any = error.schema
    match error.validator:
        case "required":
            return f"missing {', '.join(_quote(prefix + name) for name in rule if name not in given)}"
        case "additionalProperties":
            known = schema.get("properties", {})
            unknown = [_quote(prefix + name) for name in given if name not in known]
            offered = _listing(known if where else tool.spec.parameters.get("properties", {}))
            return f"unknown {', '.join(unknown[:MAX_PROBLEMS])} (it takes {offered or 'no arguments'})"
        case "type":
            wanted = rule if isinstance(rule, str) else " or ".join(rule)
        case "enum":
            wanted = f"one of {_listing([_quote(option) for option in rule])}"
        case "anyOf" if all(option.keys() == {"type"} for option in rule):
            wanted = " or ".join(str(option["type"]) for option in rule)
        case _:
            wanted = f"within {_quote({error.validator: rule})}"
    return f"{_quote(where) if where else 'they'} must be {wanted}, not {_quote(given)}"


def _did_you_mean(name: str, names: Collection[str]) -> str:
    folded = {known.casefold(): known for known in names}
    close = difflib.get_close_matches(truncate(name).casefold(), folded, n=1)
    return f" Did you mean {_quote(folded[close[0]])}?" if close else ""


def _listing(names: Collection[str]) -> str:
    more = len(names) - MAX_NAMES_LISTED
    return ", ".join(islice(names, MAX_NAMES_LISTED)) + (f" and {more} more" if more > 0 else "")


def _quote(value: object) -> str:
    return truncate(json.dumps(value, ensure_ascii=False))
