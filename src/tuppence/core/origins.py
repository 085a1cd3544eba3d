"""What started a task. Only the service sets it, and a subagent has its parent's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Origin:
    type: Literal["person", "schedule", "hook"] = "person"
    name: str | None = None

    @property
    def is_person(self) -> bool:
        return self.type == "person"

    @property
    def label(self) -> str | None:
        """As it is stored, such as `hook:orders`. A person's tasks have none."""
        return None if self.is_person else f"{self.type}:{self.name}"

    @classmethod
    def of(cls, label: str | None) -> "Origin":
        if label is None:
            return PERSON
        type_, _, name = label.partition(":")
        return cls("hook" if type_ == "hook" else "schedule", name)


PERSON = Origin()
ORIGIN_FILTER = r"^(person|(schedule|hook)(:.{1,200})?)$"
"""Which tasks to list: those of a type of origin, or of one schedule or hook."""
