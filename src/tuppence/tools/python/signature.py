"""Derives a JSON Schema from a function's parameters, and converts JSON into its arguments."""

import inspect
import json
import typing
from collections.abc import Callable
from types import SimpleNamespace
from typing import Annotated, Any

import docstring_parser
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaWarningKind

from tuppence.core.messages import Json
from tuppence.tools.base import ToolError
from tuppence.tools.output import truncate

MAX_PROBLEMS = 5


class _QuietSchema(GenerateJsonSchema):
    ignored_warning_kinds: set[JsonSchemaWarningKind] = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012


class Signature:
    """Raises ValueError, with the cause, for a function that a model could not call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._parameters = list(inspect.signature(function).parameters.values())
        # Fields get neutral names, as pydantic reserves some that parameters may have (`schema`, `_id`).
        fields: dict[str, Any] = {
            f"field_{index}": _field(function, parameter) for index, parameter in enumerate(self._parameters)
        }
        self._model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
        self.accepts = self._model.model_json_schema(schema_generator=_QuietSchema)
        self.parameters = _tidy(self.accepts)
        del self.parameters["additionalProperties"]
        docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        self.description = (docstring.description or "").strip()
        for documented in docstring.params:
            if documented.description and documented.arg_name in self.parameters["properties"]:
                described = self.parameters["properties"][documented.arg_name]
                described.setdefault("description", " ".join(documented.description.split()))

    def bind(self, arguments: Json) -> tuple[list[Any], dict[str, Any]]:
        """Positional and keyword arguments, converted to the annotated types."""
        try:
            # By way of JSON, so that even a strict model takes a date as a string.
            converted = self._model.model_validate_json(json.dumps(arguments))
        except ValidationError as error:
            problems = [
                f'"{truncate(".".join(map(str, problem["loc"])))}": {problem["msg"]}'
                for problem in error.errors()[:MAX_PROBLEMS]
            ]
            raise ToolError(f"Bad arguments: {'; '.join(problems)}.") from None
        positional, named = [], {}
        for index, parameter in enumerate(self._parameters):
            value = getattr(converted, f"field_{index}")
            if parameter.kind is parameter.POSITIONAL_ONLY:
                positional.append(value)
            else:
                named[parameter.name] = value
        return positional, named


def _field(function: Callable[..., Any], parameter: inspect.Parameter) -> tuple[Any, Any]:
    if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
        raise ValueError(f"parameter {parameter} has no JSON form; name each parameter")
    hint: Any = Any if parameter.annotation is parameter.empty else parameter.annotation
    # One hint at a time, so that the error names its parameter and the return type need not resolve.
    holder = SimpleNamespace(__annotations__={parameter.name: hint})
    scope = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        hint = typing.get_type_hints(holder, scope, include_extras=True)[parameter.name]
    except Exception as error:
        raise ValueError(f"the type of parameter {parameter.name!r} cannot be resolved: {error}") from error
    try:
        TypeAdapter(hint).json_schema(schema_generator=_QuietSchema)
    except Exception as error:
        cause = str(error).splitlines()[0].partition(". ")[0]
        raise ValueError(f"parameter {parameter.name!r} has no JSON form ({cause})") from error
    default = ... if parameter.default is parameter.empty else parameter.default
    return Annotated[hint, Field(alias=parameter.name)], default


def _tidy(schema: Json) -> Json:
    """A copy without titles and null defaults, which cost tokens and tell a model nothing."""
    tidy: Json = {}
    for key, value in schema.items():
        if key in ("properties", "patternProperties", "$defs"):
            tidy[key] = {name: _tidy(inner) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems"):
            tidy[key] = [_tidy(inner) for inner in value]
        elif key in ("items", "additionalProperties", "propertyNames") and isinstance(value, dict):
            tidy[key] = _tidy(value)
        elif key != "title":
            tidy[key] = value
    if "default" in tidy and tidy["default"] is None:
        # Leaving the argument out already means None.
        del tidy["default"]
        options = [option for option in tidy.get("anyOf", ()) if option != {"type": "null"}]
        if len(options) == 1:
            del tidy["anyOf"]
            tidy = options[0] | tidy
    return tidy
