"""Tasks and journal entries as lines of text, for the CLI, the console and Telegram."""

import json
from typing import Any

from tuppence.core.money import show_nanousd, show_usd
from tuppence.core.text import count, shorten
from tuppence.core.views import EstimatedSaving, Event, Question, Task

LINE_CHARS = 100


def summary(task: Task) -> str:
    presumed = sum(call.cost_usd for call in task.calls if call.presumed)
    cost = show_usd(task.cost_usd) + (f" ({show_usd(presumed)} presumed)" if presumed else "")
    climbed = [f"rung {len(task.rungs)}"] if task.rungs[1:] else []
    checked = ["verified" if task.verified else "unverified"] if task.status == "done" else []
    return " · ".join(
        [task.model or "no model", *climbed, count(task.steps, "step"), cost, *checked, f"task {task.id}"]
    )


def saving(estimate: EstimatedSaving | None) -> list[str]:
    if estimate is None or not estimate.saved_usd:
        return []
    change = f"{show_usd(abs(estimate.saved_usd))} {'more' if estimate.saved_usd > 0 else 'less'}"
    return [
        f"Estimate: on {estimate.strong_model} at its ordinary price, "
        f"the same tokens would have cost {show_usd(estimate.strong_usd)}, which is {change}."
    ]


def rungs(task: Task) -> list[str]:
    """Nothing for a task that stayed on its first."""
    return [
        f"rung {number}: {rung.model}{f' at {rung.effort} effort' * bool(rung.effort)}"
        f" · {show_usd(rung.cost_usd)} · {rung.outcome}{', undone' * rung.undone}"
        for number, rung in enumerate(task.rungs, 1)
        if len(task.rungs) > 1
    ]


def checked(task: Task) -> list[str]:
    """What was checked, and by what."""
    outcomes = {True: "passed", False: "failed", None: "not checked"}
    return [
        f"{outcomes[each.passed]}: {shorten(each.what, LINE_CHARS)}"
        + f" ({each.by}, {'evidence' if each.evidence else 'no evidence'}{f': {each.note}' * bool(each.note)})"
        * (each.passed is not None)
        for each in task.checked
    ]


def asked(question: Question) -> str:
    """An Ask, with its options."""
    options = (f"{number}. {option}" for number, option in enumerate(question.options, 1))
    return "\n".join((question.text or "", *options))


def chosen(question: Question, text: str) -> str:
    """What a person means by `text`: a number picks that option, unless the options are numbers themselves."""
    numbered = {str(number): option for number, option in enumerate(question.options, 1)}
    return text if any(option[0].isdigit() for option in question.options) else numbered.get(text, text)


def advice(task: Task) -> list[str]:
    """Why a task did not finish, and the command that continues it."""
    resume = f"tuppence resume {task.id}"
    if task.question and task.question.type == "ask":
        how = f'tuppence answer {task.id} "…" --question {task.question.id}'
        return [f"{task.status}: it has a question", asked(task.question), f"To go on: {how}"]
    if task.question:
        call = f"{task.question.tool} {json.dumps(task.question.arguments, ensure_ascii=False)}"
        which = f"--question {task.question.id}"
        how = f"tuppence approve {task.id} {which}, or tuppence deny {task.id} {which}"
        if task.question.type == "unknown_outcome":
            how = f"{resume} --happened {which}, or {resume} --not-happened {which} to run it again"
        return [f"{task.status}: {task.reason}", f"The call: {call}", f"To go on: {how}"]
    if task.status == "deferred":
        when = "after `tuppence override --unpause`"
        if task.goes_on == "after_earlier_turn":
            when = "when that turn has ended"
        elif task.goes_on == "after_slow_call":
            when = "when its provider has answered, or else as its deadline nears"
        elif task.wakes_at and task.goes_on != "when_unpaused":
            when = f"at {task.wakes_at.astimezone():%H:%M:%S on %d %b}"
        return [
            f"deferred: {task.reason}",
            f"It goes on by itself {when}. See it with: tuppence show {task.id}",
        ]
    command = {
        "out_of_budget": f"{resume}, with --budget USD to raise its own limit",
        "stopped": f"{resume} --max-steps {task.steps + task.max_steps}"
        if task.steps >= task.max_steps
        else resume,
        "needs_human": f'{resume} --message "…"',
        "failed": resume,
    }.get(task.status)
    return ([f"{task.status}: {task.reason}"] if task.reason else []) + (
        [f"To go on: {command}"] if command else []
    )


def calls_in(reply: dict[str, Any]) -> list[str]:
    return [
        shorten(f"{call['name']} {call['arguments']}", LINE_CHARS) for call in reply["message"]["tool_calls"]
    ]


def describe(event: Event) -> str | None:
    """A journal entry as one line, or None for one that a person need not see."""
    data = event.data
    match event.type:
        case "planned":
            steps = f"{count(data['max_steps'], 'step')} and " * data.get("steps_stated", True)
            ceiling = data.get("ceiling_nanousd")
            growth = f", which may grow to {show_nanousd(ceiling)}" if ceiling else ""
            return f"{data['reason']}; it may take {steps}{show_nanousd(data['budget_nanousd'])}{growth}"
        case "raised" if data.get("max_steps"):
            return f"its limit grew to {count(data['max_steps'], 'step')}, for the next rung"
        case "raised":
            return f"its budget grew to {show_nanousd(data['budget_nanousd'])}"
        case "started" if data["epoch"] > 1:
            return f"taken up again by {data['loop']}"
        case "routed" if data["models"]:
            return f"routed to {data['models'][0]}: {data['reason']}"
        case "rung_failed":
            return f"its rung failed: {data['reason']}"
        case "climbed":
            return str(data["reason"])
        case "briefed" if data["shows"]:
            named = [key.replace(":", " ", 1) for key in data["shows"] if not key.startswith("fact:")]
            facts = len(data["shows"]) - len(named)
            return f"was given {', '.join([*named, *[count(facts, 'remembered fact')] * bool(facts)])}"
        case "compacted":
            return f"compacted its first {count(data['steps'], 'step')}: {data['reason']}"
        case "images_limited":
            return str(data["reason"])
        case "delegated":
            return f"started subagent {data['task_id']} ({data['agent']}): {data['goal']}"
        case "goals" if data["goals"]:
            return f"goals, from {data['source']}: {'; '.join(goal['text'] for goal in data['goals'])}"
        case "evaluated":
            return f"its answer was {'accepted' if data['passed'] else 'refused'}: {data['reason']}"
        case "calibrated":
            shadow = "" if data.get("applied", True) else " (shadow)"
            return f"weighed {data['tool']}{shadow}, and chose to {data['action']}: {data['reason']}"
        case "charged":
            usage = data["usage"] or {}
            tokens = ", ".join(
                f"{number:,} {part.replace('_', ' ')}" for part, number in usage.items() if number
            )
            cost = show_nanousd(data["cost_nanousd"])
            miss = f"; cache miss: {cause}" if (cause := data.get("cache", {}).get("miss")) else ""
            role = "" if data["role"] == "main" else f", as {data['role']}"
            return f"{data['outcome']} {cost} for {data['model']}{role} ({tokens or 'no usage'}{miss})"
        case "reply" if calls := calls_in(data):
            return "called " + "; ".join(calls)
        case "reply":
            return f"said {shorten(data['message']['text'], LINE_CHARS)}"
        case "discarded":
            flaw = data["flaw"].replace("_", " ")
            return f"discarded a reply ({flaw}): {shorten(data['text'], LINE_CHARS)}"
        case "split" if data["parts"]:
            return f"divided into {len(data['parts']) - 1} parts"
        case "tool_started" if not data["withdrawn"]:
            return f"began {data['tool']}, with the key {data['key']}"
        case "tool_result":
            return f"{data['tool']} {data['status']}: {shorten(data['content'], LINE_CHARS)}"
        case "unparked":
            return str(data["reason"])
        case "decision":
            return f"{data['policy']}{'' if data['applied'] else ' (shadow)'}: {data['reason']}"
        case "answered" if data["silent"]:
            return f"nobody answered in time, so {data['key']} was denied"
        case "answered":
            return f"{'approved' if data['approved'] else 'denied'} {data['key']}"
        case "responded":
            return f"a person answered: {shorten(data['text'], LINE_CHARS)}"
        case "rated":
            comment = f": {shorten(data['comment'], LINE_CHARS)}" if data["comment"] else ""
            return f"rated {'good' if data['good'] else 'bad'} by a person{comment}"
        case "resumed":
            return "resumed by a person"
        case "ended":
            return f"{data['status']}: {data['reason']}" if data["reason"] else str(data["status"])
    return None
