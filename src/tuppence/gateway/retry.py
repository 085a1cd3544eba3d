"""Whether to retry a failed attempt, and after how long. `jitter` is always uniform in [0, 1)."""

from tuppence.core.calls import Cause, Failure
from tuppence.gateway.config import RetriesConfig
from tuppence.tools.base import Tool, ToolOutcome

HOPELESS: dict[Cause, str] = {
    "no_credit": "the account is out of credit",
    "bad_key": "the key was refused",
    "bad_request": "the request was refused",
    "too_long": "the conversation is too long for the model",
    "refusal": "its provider's filter refused the request",
}
"""Causes that no retry can mend."""
TRANSIENT: tuple[Cause, ...] = ("busy", "unreachable", "timeout", "malformed")
TOOL_LOSS_SHARE = 0.025
"""The share of the day's cap that the tries of one priced call may be presumed to cost. The first may exceed it."""


def back_off_s(retries: int, retry_after_s: float | None, config: RetriesConfig, jitter: float) -> float:
    """Full jitter, and never less than the provider asked for."""
    own_s = jitter * min(config.max_s, config.base_s * 2.0 ** min(retries, 32))
    return own_s if retry_after_s is None else max(own_s, retry_after_s + jitter * config.base_s)


def patience_s(has_backup: bool, config: RetriesConfig) -> float:
    return config.backup_wait_s if has_backup else config.max_wait_s


def may_retry_model(
    failure: Failure, retries: int, has_backup: bool, is_free: bool, config: RetriesConfig
) -> bool:
    if failure.cause not in TRANSIENT or retries >= config.model:
        return False
    # A timeout may be billed each time, and a local model that is down or full will not clear in seconds.
    if has_backup and (failure.cause == "timeout" or is_free):
        return False
    return (failure.retry_after_s or 0) <= patience_s(has_backup, config)


def may_retry_tool(
    tool: Tool, outcome: ToolOutcome, retries: int, config: RetriesConfig, daily_nanousd: int
) -> bool:
    if outcome.status in ("ok", "error", "needs_approval"):
        return False
    if outcome.status != "not_run" and (retries + 2) * tool.cost_nanousd > TOOL_LOSS_SHARE * daily_nanousd:
        return False
    if tool.effect == "read":
        return retries < config.read_tool
    return retries < config.write_tool and (tool.idempotent or outcome.status == "not_run")
