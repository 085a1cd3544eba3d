"""Showing a task as it runs: streamed text and live cost on a terminal, plain lines anywhere else."""

import signal
import sys
import time
from collections.abc import Iterable

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeRemainingColumn
from rich.prompt import Confirm
from rich.spinner import Spinner
from rich.text import Text

from tuppence.cli.output import say, without_controls
from tuppence.client import Client, pause_s
from tuppence.core.errors import Conflict, TuppenceError
from tuppence.core.goals import CONFIRMATION, Goal, describe_goals
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.core.views import ACTIVE, Event, Question, Task
from tuppence.files.descriptions import summary
from tuppence.service import descriptions, file_operations, operations

TAIL_CHARS = 2000
BAR_CELLS = 20


def follow(client: Client, task: Task, after_seq: int = 0, asks: bool = False) -> Task:
    """Show a task until it stops. Its questions are asked on a terminal, or always with `asks`. Ctrl-C cancels it."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    display = _Display(console, task, after_seq)
    # A shell starts a background command with SIGINT ignored, and Ray stops a job with SIGTERM.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        while True:
            display.show(client.events(task.id, display.seq, live=True))
            task = client.get(task.id)
            is_heard = asks or (console.is_terminal and sys.stdin.isatty())
            if task.question and task.question.type == "ask":
                if not is_heard or (text := _read_answer(console, task.question)) is None:
                    return task
                try:
                    client.answer(task.id, text, task.question.id)
                except Conflict:
                    say("That question was settled elsewhere, so your answer was not used.")
            elif task.question and task.status == "waiting" and is_heard:
                (client.approve if _ask(console, task) else client.deny)(task.id, task.question.id)
            elif task.question and asks:
                # No later turn can start until a write's unknown outcome is settled.
                say("\n".join(descriptions.advice(task)[:2]))
                happened = Confirm.ask("Did it take effect? No runs it", console=console)
                client.resume(task.id, happened=happened, question_id=task.question.id)
            elif task.is_biding_time:
                say(f"Waiting: {task.reason}. Ctrl-C cancels it; --detach would not wait.")
                while task.is_biding_time:
                    time.sleep(pause_s(task))
                    task = client.send(operations.get(task.id), start=False)
            elif task.status not in ACTIVE:
                return task
    except (KeyboardInterrupt, EOFError):
        say("Cancelling…")
        return client.cancel(task.id)


def files_summary(client: Client, task: Task) -> list[str]:
    """Which files a task made, and how to get them. Its answer and exit code do not depend on this."""
    try:
        return summary(client.send(file_operations.files(task.id), start=False))
    except TuppenceError:
        return []


def _read_answer(console: Console, question: Question) -> str | None:
    """None at the end of input, which leaves the task waiting."""
    say(descriptions.asked(question))
    text = ""
    while not text:
        try:
            text = console.input("Your answer: ").strip()
        except EOFError:
            say("")
            return None
    return descriptions.chosen(question, text)


def _ask(console: Console, task: Task) -> bool:
    if task.question and task.question.id == f"{task.id}-{CONFIRMATION}":
        say(describe_goals([Goal(**goal) for goal in task.question.arguments["goals"]]))
        return Confirm.ask("Hold it to these? No runs it without them", console=console, default=True)
    say("\n".join(descriptions.advice(task)[:2]))
    return Confirm.ask("Allow it?", console=console, default=False)


class _Display:
    def __init__(self, console: Console, task: Task, after_seq: int) -> None:
        self.seq = after_seq
        self._console = console
        self._model = task.model or "queued"
        self._steps = task.steps
        self._answered = False
        self._cost_nanousd = to_nanousd(task.cost_usd)
        self._text = ""
        self._loading = ""
        self._spinner = Spinner("dots")
        self._download = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            DownloadColumn(),
            TimeRemainingColumn(),
        )
        self._bar = self._download.add_task("", visible=False)
        self._last_line = ""

    def show(self, events: Iterable[Event]) -> None:
        if not self._console.is_terminal:
            for event in events:
                self._handle(event)
            return
        with Live(console=self._console, get_renderable=self._render, transient=True, refresh_per_second=10):
            for event in events:
                self._handle(event)

    def _handle(self, event: Event) -> None:
        data = event.data
        self.seq = event.seq or self.seq
        self._answered &= event.type != "delta"
        if event.type == "loading":
            self._show_loading(without_controls(data["what"]), data["done_bytes"], data["total_bytes"])
        elif event.type in ("delta", "charged"):
            self._show_loading("", 0, 0)
            self._text = (self._text + data["text"])[-TAIL_CHARS:] if event.type == "delta" else ""
            self._cost_nanousd = data.get("task_nanousd", self._cost_nanousd)
        elif event.type == "routed" and data["models"]:
            self._model = data["models"][0]
            if data.get("move") == "up":
                self._line(f"moved up to {self._model}")
        elif event.type == "reply":
            self._steps += 1
            self._answered = not descriptions.calls_in(data)
            for call in descriptions.calls_in(data):
                self._line(f"step {self._steps} · {show_nanousd(self._cost_nanousd)} · {call}")
        elif (
            event.type == "decision" and data["policy"] in ("retry", "fallback")
        ) or event.type == "climbed":
            self._line(data["reason"])
        elif event.type == "evaluated" and not data["passed"]:
            self._line(f"answer refused: {data['reason']}")

    def _show_loading(self, what: str, done_bytes: int, total_bytes: int) -> None:
        self._loading = "" if total_bytes else what
        self._download.update(
            self._bar, description=what, completed=done_bytes, total=total_bytes, visible=total_bytes > 0
        )
        if what and not self._console.is_terminal:
            tenths = done_bytes * 10 // total_bytes if total_bytes else 0
            bar = f" [{'#' * (tenths * BAR_CELLS // 10):.<{BAR_CELLS}}] {tenths * 10}% of {total_bytes / 1e6:,.0f} MB"
            self._line(what + (bar if total_bytes else "…"))

    def _line(self, line: str) -> None:
        if line != self._last_line:
            self._console.print(Text(without_controls(line), style="dim"), soft_wrap=True)
        self._last_line = line

    def _render(self) -> RenderableType:
        step = self._steps if self._answered else self._steps + 1
        state = f"{self._model} · step {step} · {show_nanousd(self._cost_nanousd)}"
        self._spinner.update(text=Text(self._loading or state, style="dim"))
        lines = (
            [*Text(without_controls(self._text)).wrap(self._console, self._console.width)]
            if self._text
            else []
        )
        return Group(*lines[-max(1, self._console.height // 2) :], self._download, self._spinner)
