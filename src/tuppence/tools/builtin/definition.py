"""`builtin`, which makes a built-in `Tool` from its name, description and parameters."""

from collections.abc import Awaitable, Callable

from tuppence.core.messages import Json, ToolSpec
from tuppence.tools.base import Effect, Tool, ToolContext, ToolOutcome

STRING: Json = {"type": "string"}
INTEGER: Json = {"type": "integer"}
BOOLEAN: Json = {"type": "boolean"}


def builtin(
    name: str,
    description: str,
    run: Callable[[Json, ToolContext], Awaitable[str | ToolOutcome]] | None,
    *,
    effect: Effect,
    timeout_s: float,
    required: Json,
    optional: Json | None = None,
    unlisted: Json | None = None,
    contained: bool = True,
) -> Tool:
    """`unlisted` parameters are accepted but not advertised: every schema token is paid for at every step."""
    listed = required | (optional or {})
    parameters = {"type": "object", "properties": listed} | ({"required": [*required]} if required else {})
    accepted = {
        key: schema | {"minimum": 0} if schema.get("type") == "integer" else schema
        for key, schema in (listed | (unlisted or {})).items()
    }
    return Tool(
        ToolSpec(name, description, parameters),
        run,
        effect=effect,
        idempotent=effect == "read",
        timeout_s=timeout_s,
        contained=contained,
        accepts=parameters | {"properties": accepted, "additionalProperties": False},
    )
