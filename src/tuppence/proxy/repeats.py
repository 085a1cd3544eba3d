"""The guard on repeated calls, for a loop that someone else runs."""

from collections.abc import Sequence

from tuppence.config.schema import Config
from tuppence.core.journal.conversation import Step
from tuppence.core.journal.events import ToolFinished
from tuppence.core.messages import AssistantMessage, Message, ToolResult, UserMessage
from tuppence.features.guards.calls import repeated_calls
from tuppence.task.polled_calls import Polling
from tuppence.task.verdicts import Halt


def runaway(messages: Sequence[Message], config: Config) -> str | None:
    """Why the conversation should stop. There is no nudge, since the caller would not keep one in its history.

    Words that the user has not said before let it go on.
    """
    if not messages or (isinstance(last := messages[-1], UserMessage) and last not in messages[:-1]):
        return None
    steps: list[Step] = []
    names: dict[str, str] = {}
    for message in messages:
        if isinstance(message, AssistantMessage):
            steps.append(Step(message, "end"))
            names = {call.id: call.name for call in message.tool_calls}
        elif isinstance(message, ToolResult) and (name := names.get(message.call_id)):
            result = ToolFinished(
                message.call_id, name, message.content, "error" if message.is_error else "ok"
            )
            steps[-1].results[message.call_id] = result
    verdict = repeated_calls(
        [step for step in steps if not step.pending], config.guards, Polling(config.proxy.polling_tools)
    )
    return verdict.reason if isinstance(verdict, Halt) else None
