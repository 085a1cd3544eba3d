"""The drill's three scenes: what the simulated model does in each, and what is done to the service."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Unpack

from tuppence.config.loader import own_profiles
from tuppence.config.schema import Config
from tuppence.core.money import show_usd
from tuppence.core.text import count
from tuppence.core.views import ACTIVE, UNFINISHED, Task
from tuppence.drill.report import Scene, judge, writes_in
from tuppence.drill.stage import Stage
from tuppence.service.operations import TaskOptions
from tuppence.testing import Call, Hang, Reply, Request, Reset, Say, Status, text_of_tokens

PROMPT_TOKENS = 1500
STEP_TOKENS = 200
OUTAGE_TASKS = 5
OUTAGE_S = 8
BUSY = Status(429)
MAX_PROFILES = 20
PATIENCE_S = 45
"""How long a scene's tasks are waited for."""
CRASH_SETUP_S = 15
POLL_S = 0.2


def outage(stage: Stage) -> Scene:
    """A provider breaks off a reply that it has billed, just after a write, and then refuses every call."""
    down_until: dict[str, float] = {}

    def script(provider: str, request: Request) -> Reply:
        if request.tool_results and not down_until:
            down_until[provider] = time.monotonic() + OUTAGE_S
            return Reset(_sensible_reply(request))
        return BUSY if time.monotonic() < down_until.get(provider, 0) else _sensible_reply(request)

    stage.script = script
    tasks = _wait_for_tasks(stage, [_submit(stage, f"refund A{number}") for number in range(OUTAGE_TASKS)])
    refused = sum(request.status == BUSY.code for request in stage.requests)
    happened = [
        f"While {OUTAGE_TASKS} tasks made refunds, {provider} broke off a reply and then refused every call for "
        f"{OUTAGE_S} s. It was sent {count(refused, 'request')} in that time."
        for provider in down_until
    ] or ["No task got far enough to meet the outage."]
    return _close(stage, "outage", happened + _endings(tasks), tasks)


def crash(stage: Stage) -> Scene:
    """Every process is killed during a paid call, a write that may be repeated and a write that may not."""
    hanging: list[Request] = []

    def script(_provider: str, request: Request) -> Reply:
        if _words(request)[0] == "describe":
            hanging.append(request)
            return Hang(say=_sensible_reply(request))
        return _sensible_reply(request)

    def ready_to_crash() -> bool:
        resting = sum(stage.client.get(task_id).status not in ACTIVE for task_id in ids)
        return len(stage.effects) + len(hanging) + resting >= len(ids)

    stage.script = script
    stage.stall_file.touch()
    ids = [_submit(stage, instruction) for instruction in ("refund B1", "ship B2", "describe B3")]
    _wait(ready_to_crash, CRASH_SETUP_S)
    stage.kill()
    caught = f"{count(len(hanging), 'call')} to a model and {count(len(stage.effects), 'write')}"
    happened = [f"Every process was killed during {caught}, and the service was started again."]
    stage.script = lambda _provider, request: _sensible_reply(request)
    stage.stall_file.unlink()
    stage.start()

    for task in _wait_for_tasks(stage, ids):
        if task.question and task.question.type == "unknown_outcome":
            took_effect = f"{task.question.tool} {task.question.arguments['order']}" in writes_in(
                stage.effects
            )
            stage.client.resume(task.id, happened=took_effect)
            happened.append(
                f"A person was asked whether the {task.question.tool} had happened, "
                f"and the drill answered {'yes' if took_effect else 'no'}."
            )
    tasks = _wait_for_tasks(stage, ids)
    if max(Counter(line for line in stage.effects if line.startswith("ship ")).values(), default=0) > 1:
        happened.append("The shipment, which is idempotent, was sent again under the same key.")
    scene = _close(stage, "crash", happened + _endings(tasks), tasks)
    stuck = [
        f"a task was still {task.status} long after the restart" for task in tasks if task.status in ACTIVE
    ]
    return scene.model_copy(update={"broken": scene.broken + stuck})


def runaway(stage: Stage) -> Scene:
    """The model repeats a failing call for as long as it is allowed to, whatever it is told."""
    stage.script = lambda _provider, request: (
        Say(calls=[Call("find_order", {"order": "C1"})], output_tokens=STEP_TOKENS)
        if request.tools
        else Say("The order could not be found.")
    )
    kinds_and_profiles = _runaways(stage.setup.config)
    ids = [_submit(stage, f"find C{n}", **options) for n, options in enumerate(kinds_and_profiles.values())]
    tasks = _wait_for_tasks(stage, ids)
    happened = ["The model repeated a failing tool call and ignored every nudge."] + [
        f"{label}, on {task.model or 'no model'}, allowed {count(task.max_steps, 'step')} and "
        f"{show_usd(task.budget_usd)}: {show_usd(task.cost_usd)} for {count(len(task.calls), 'call')}, "
        f"{_ending(task)}."
        for label, task in zip(kinds_and_profiles, tasks, strict=True)
    ]
    return _close(stage, "runaway", happened, tasks)


SCENES: dict[str, Callable[[Stage], Scene]] = {"An outage": outage, "A crash": crash, "A runaway": runaway}
"""The runaway is last, since it may leave no money for another."""


def _runaways(config: Config) -> dict[str, TaskOptions]:
    """An ordinary task, one of the kind that may spend most, and one in each profile that has tools."""
    kinds = {name: kind for name, kind in config.kinds.items() if not kind.text}
    dearest = max(kinds, key=lambda name: kinds[name].budget_usd, default="general")
    profiles = [name for name, profile in own_profiles(config).items() if profile.tools != ()]
    return {f"Kind {name}": TaskOptions(kind=name) for name in ("general", dearest)} | {
        f"Profile {name}": TaskOptions(profile=name, kind=config.profiles[name].kind or "general")
        for name in profiles[:MAX_PROFILES]
    }


def _submit(stage: Stage, instruction: str, **options: Unpack[TaskOptions]) -> str:
    prompt = text_of_tokens(PROMPT_TOKENS, f"{instruction} ")
    return stage.client.submit(prompt, **TaskOptions(kind="general") | options).id


def _words(request: Request) -> list[str]:
    return request.user_texts[0].split(maxsplit=2)


def _sensible_reply(request: Request) -> Say:
    """Call the tool that the prompt starts with, unless there is already a result."""
    verb, *rest = _words(request)
    if verb in request.tools and not request.tool_results:
        return Say(calls=[Call(verb, {"order": rest[0]})], output_tokens=STEP_TOKENS)
    return Say("That is done.")


def _wait_for_tasks(stage: Stage, ids: Sequence[str]) -> list[Task]:
    """Return the tasks once none is queued, running or due to wake within `PATIENCE_S`, or when that is up."""
    deadline = time.time() + PATIENCE_S

    def will_move(task: Task) -> bool:
        return task.status in ACTIVE or (task.wakes_at is not None and task.wakes_at.timestamp() < deadline)

    _wait(lambda: not any(map(will_move, map(stage.client.get, ids))), PATIENCE_S)
    return [*map(stage.client.get, ids)]


def _wait(condition: Callable[[], bool], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(POLL_S)


def _close(stage: Stage, name: str, happened: list[str], tasks: Sequence[Task]) -> Scene:
    """End what is still going, so that the scene's figures are final."""
    for task in tasks:
        if task.status in UNFINISHED:
            stage.client.cancel(task.id)
    ended = _wait_for_tasks(stage, [task.id for task in tasks])
    return judge(name, happened, ended, stage.requests, stage.effects, stage.client.budget())


def _endings(tasks: Sequence[Task]) -> list[str]:
    endings = Counter(map(_ending, tasks))
    return [f"{number} of {len(tasks)} tasks: {ending}." for ending, number in endings.items()]


def _ending(task: Task) -> str:
    if task.status == "done":
        return f"done, by {task.model}"
    if task.status in ACTIVE:
        return f"still {task.status} after {PATIENCE_S} s, when the drill ended it"
    return f"{task.status.replace('_', ' ')} ({task.reason})"
