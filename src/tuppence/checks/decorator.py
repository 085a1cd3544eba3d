"""The `@check` decorator. It must stay cheap to import."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, overload

F = TypeVar("F", bound=Callable[..., Any])

MARK = "__tuppence_check__"
"""The attribute under which a function carries its `CheckOptions`."""


@dataclass(frozen=True, slots=True)
class CheckOptions:
    name: str
    timeout_s: float
    evidence: bool


@overload
def check(function: F, /) -> F: ...
@overload
def check(*, name: str | None = ..., timeout_s: float = ..., evidence: bool = ...) -> Callable[[F], F]: ...
def check(
    function: F | None = None, /, *, name: str | None = None, timeout_s: float = 10, evidence: bool = False
) -> F | Callable[[F], F]:
    """Let tasks name a function as a check. It stays callable as plain Python.

    The function takes the answer's text. It returns `True` to pass it, and `False` or a sentence that says
    what is wrong to fail it.

    Args:
        name: Replaces the function's name.
        timeout_s: A call that takes longer fails the answer.
        evidence: It shows that the answer is true, and not only of the right form, so passing it is `verified`.
    """
    if not (isinstance(timeout_s, int | float) and 0 < timeout_s < math.inf):
        raise ValueError(f"timeout_s must be a positive number of seconds, not {timeout_s!r}")

    if not isinstance(evidence, bool):
        raise ValueError(f"evidence must be True or False, not {evidence!r}")

    def mark(function: F) -> F:
        if not callable(function) or isinstance(function, type) or hasattr(function, "__self__"):
            raise TypeError(f"@check goes on a plain function and takes options by name; it got {function!r}")
        check_name = function.__name__ if name is None else name
        setattr(function, MARK, CheckOptions(check_name, timeout_s, evidence))
        return function

    return mark if function is None else mark(function)
