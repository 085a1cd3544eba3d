"""The `@tool` decorator. It loads with the `tuppence` package, so it must stay cheap to import."""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeVar, get_args, overload

from tuppence.core.money import MAX_USD, to_nanousd
from tuppence.tools.base import Effect, ToolContext

F = TypeVar("F", bound=Callable[..., Any])

MARK = "__tuppence_tool__"
"""The attribute under which a function carries its `ToolOptions`."""

PACKAGE_PREFIX = "_tuppence_tools_"
"""The prefix of the module names of loaded tools files."""

running_call: ContextVar[ToolContext] = ContextVar("running_call")


@dataclass(frozen=True, slots=True)
class ToolOptions:
    name: str
    effect: Effect
    cost_nanousd: int
    idempotent: bool
    isolated: bool
    timeout_s: float | None
    polling: bool
    health: Callable[[], object] | None
    repeatable: bool
    once_per: tuple[str, ...]


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(
    *,
    effect: Effect = ...,
    cost_usd: Decimal | str | float = ...,
    idempotent: bool = ...,
    isolated: bool = ...,
    timeout_s: float | None = ...,
    name: str | None = ...,
    polling: bool = ...,
    health: Callable[[], object] | None = ...,
    repeatable: bool = ...,
    once_per: str | Sequence[str] = ...,
) -> Callable[[F], F]: ...
def tool(
    function: F | None = None,
    /,
    *,
    effect: Effect = "write",
    cost_usd: Decimal | str | float = 0,
    idempotent: bool = False,
    isolated: bool = False,
    timeout_s: float | None = None,
    name: str | None = None,
    polling: bool = False,
    health: Callable[[], object] | None = None,
    repeatable: bool = False,
    once_per: str | Sequence[str] = (),
) -> F | Callable[[F], F]:
    """Offer a function to agents. It stays callable as plain Python.

    Args:
        effect: `read` changes nothing, `write` changes something, `dangerous` needs a person's approval.
        cost_usd: What one call costs, charged to the budget.
        idempotent: Running a call twice with one idempotency key has the effect of running it once.
        isolated: Run each call in a fresh process, which a timeout or a cancellation kills.
        timeout_s: Replaces the configured timeout.
        name: Replaces the function's name.
        polling: It is meant to be called until its result changes, so the guards allow more repeats.
        health: Called now and then with no arguments; it raises or returns False when the tool is down.
        repeatable: A write that may run again with the same arguments, such as a click or a switch.
        once_per: The arguments that identify a write's effect, which then happens once across all tasks.
    """
    if effect not in get_args(Effect):
        raise ValueError(f'effect must be "read", "write" or "dangerous", not {effect!r}')
    flags = {"idempotent": idempotent, "isolated": isolated, "polling": polling, "repeatable": repeatable}
    for option, value in flags.items():
        if not isinstance(value, bool):
            raise ValueError(f"{option} must be True or False, not {value!r}")
    if timeout_s is not None and not (isinstance(timeout_s, int | float) and 0 < timeout_s < math.inf):
        raise ValueError(f"timeout_s must be a positive number of seconds, not {timeout_s!r}")
    if health is not None and not callable(health):
        raise ValueError(f"health must be a function, not {health!r}")
    once = (once_per,) if isinstance(once_per, str) else once_per
    if not (isinstance(once, list | tuple) and all(isinstance(each, str) for each in once)):
        raise ValueError(f"once_per must be a list of the arguments' names, not {once_per!r}")
    if once and (repeatable or effect == "read"):
        raise ValueError("once_per is for a write that is not repeatable")
    cost_nanousd = _cost_nanousd(cost_usd)

    def mark(function: F) -> F:
        if not callable(function) or isinstance(function, type) or hasattr(function, "__self__"):
            raise TypeError(f"@tool goes on a plain function and takes options by name; it got {function!r}")
        _refuse_redefinition(function)
        tool_name = function.__name__ if name is None else name
        options = (cost_nanousd, idempotent, isolated, timeout_s, polling, health, repeatable, tuple(once))
        setattr(function, MARK, ToolOptions(tool_name, effect, *options))
        return function

    return mark if function is None else mark(function)


def current_call() -> ToolContext:
    """The call that the running tool serves: its task, workspace and idempotency key."""
    try:
        return running_call.get()
    except LookupError:
        raise RuntimeError("current_call() works only while Tuppence is running a tool") from None


def _refuse_redefinition(function: Callable[..., Any]) -> None:
    """In a tools file, a second `def` of one name would silently drop the first tool."""
    scope = getattr(function, "__globals__", {})
    if scope.get("__name__", "").startswith(PACKAGE_PREFIX):
        earlier = scope.get(function.__qualname__, function)
        if earlier is not function and hasattr(earlier, MARK):
            raise ValueError(f"duplicate tool name {function.__name__!r}; rename one of the functions")


def _cost_nanousd(cost_usd: Decimal | str | float) -> int:
    try:
        if 0 <= Decimal(str(cost_usd)) <= MAX_USD:
            return to_nanousd(cost_usd)
    except ArithmeticError:
        pass
    raise ValueError(f"cost_usd must be an amount from 0 to {MAX_USD:,}, not {cost_usd!r}")
