"""The savings' side effects on a replayed run (identifiers and facts lost), and where a guard would stop it."""

import re
from dataclasses import dataclass, field

from tuppence.agent.hooks import AFTER_STEP
from tuppence.config.schema import Config
from tuppence.core.calls import Prompt
from tuppence.core.controls import Level, Overrides
from tuppence.core.journal.state import TaskState
from tuppence.features.compaction.facts import facts_in
from tuppence.features.compaction.snapshot_names import argument_text, names_in
from tuppence.replay.bill import texts_of
from tuppence.replay.reader import Recording, Turn
from tuppence.task.polled_calls import Polling
from tuppence.task.prompt.catalogues import schema_line
from tuppence.task.situation import Situation
from tuppence.task.verdicts import Halt

_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}|\\.")


@dataclass
class Effects:
    recording: Recording
    config: Config
    calls: int = 0
    calls_out_of_view: int = 0
    """Calls that use an identifier which the recorded agent had seen, and which our request lacks."""
    lost_facts: set[str] = field(default_factory=set)
    stop: tuple[int, str] | None = None
    """After how many of the recorded steps a guard ends the task, and why."""

    def __post_init__(self) -> None:
        run = self.recording
        self.facts = {*facts_in(run.request)}
        self._seen = {*_names("\n".join((run.system, run.request, *map(schema_line, run.tools))))}
        self._steps = 0
        self._checked: object = None

    def see(self, turn: Turn, prompt: Prompt, state: TaskState) -> None:
        self._steps += 1
        view = [text for message in reversed(prompt.messages) for text in texts_of(message)]
        view += (prompt.system, *map(schema_line, prompt.tools))
        for call in turn.message.tool_calls:
            self.calls += 1
            known = (name for name in names_in(argument_text(call.arguments)) if name in self._seen)
            self.calls_out_of_view += any(not _within(name, view) for name in known)
        if state.compacted is not self._checked:
            self._checked = state.compacted
            self.lost_facts |= {fact for fact in self.facts if not _within(fact, view)}
        arguments = (argument_text(call.arguments) for call in turn.message.tool_calls)
        self._seen.update(
            _names("\n".join((turn.message.text, *arguments, *turn.results.values(), *turn.said)))
        )
        self.facts.update(fact for text in turn.said for fact in facts_in(text))
        self.stop = self.stop or self._halt(state)

    def _halt(self, state: TaskState) -> tuple[int, str] | None:
        now = Situation(state, self.config, Overrides(), Level(), Polling((), self.config.tools.polling), 0)
        verdicts = (policy(now) for name, policy in AFTER_STEP.items() if self.config.mode(name) != "off")
        return next(((self._steps, each.reason) for each in verdicts if isinstance(each, Halt)), None)


def _names(text: str) -> list[str]:
    """With the parts of each path, since a call may use a file's name alone, and with JSON's escapes undone."""
    names = names_in(text) + (names_in(_ESCAPE.sub(" ", text)) if "\\" in text else [])
    tails = (name[at + 1 :] for name in names for at, char in enumerate(name) if char in "/.")
    return [*names, *tails, *(part for name in names for part in re.split("[/.]", name))]


def _within(name: str, texts: list[str]) -> bool:
    return any(name in text for text in texts)
