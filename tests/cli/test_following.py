"""What the terminal shows while a task runs."""

import io
from types import SimpleNamespace

from rich.console import Console

from tuppence.cli.follower import _Display
from tuppence.core.views import Event


def reply(*calls):
    tool_calls = [{"name": name, "arguments": "{}"} for name in calls]
    return Event(seq=1, type="reply", data={"message": {"tool_calls": tool_calls}})


def last_state(*events):
    screen = io.StringIO()
    task = SimpleNamespace(model="small", steps=0, cost_usd="0")
    _Display(Console(file=screen, force_terminal=True, _environ={}), task, 0).show(events)
    return screen.getvalue().rpartition("small · ")[2].partition(" ·")[0]


def test_the_count_of_steps_stops_at_the_answer_and_goes_on_if_the_model_does():
    assert last_state(reply("Read")) == "step 2"
    assert last_state(reply("Read"), reply()) == "step 2"
    assert last_state(reply("Read"), reply(), Event(seq=None, type="delta", data={"text": "Or"})) == "step 3"
