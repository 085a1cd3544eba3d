"""How far a profile is degraded, from its latest tool calls."""

from collections import Counter
from collections.abc import Sequence

from tuppence.core.controls import Level, LevelName, ToolCallRecord
from tuppence.features.degradation.config import DegradationConfig


def with_call(
    window: Sequence[ToolCallRecord], call: ToolCallRecord, config: DegradationConfig
) -> tuple[ToolCallRecord, ...]:
    """The window after one more call. A call that is reported twice counts once."""
    if any(earlier.key == call.key for earlier in window):
        return tuple(window)
    errors = [earlier.at for earlier in window if earlier.failed]
    if errors and call.at - max(errors) >= config.quiet_s:
        window = ()
    return (*window, call)[-config.window :]


def level_of(window: Sequence[ToolCallRecord], config: DegradationConfig) -> Level:
    errors = [call for call in window if call.failed]
    if len(window) < config.min_calls or not errors:
        return Level()
    if (share := len(errors) / len(window)) < config.cautious_from:
        return Level()
    name: LevelName = "cautious"
    if share > config.paused_above:
        name = "paused"
    elif share > config.supervised_above:
        name = "supervised"
    [(worst, _)] = Counter(call.tool for call in errors).most_common(1)
    reason = f"{len(errors)} of its last {len(window)} tool calls failed, most often {worst}"
    return Level(name, reason, max(call.at for call in errors) + config.quiet_s)
