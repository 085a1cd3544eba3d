"""What a person says to a task that has stopped or waits. A stale reply changes nothing, nor does a repeated one."""

import json
import sqlite3

from tuppence.core.errors import Conflict, InvalidRequest
from tuppence.core.journal import events as ev
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.core.requests import AnswerRequest, ApprovalRequest, ResumeRequest
from tuppence.core.views import ACTIVE
from tuppence.store import threads
from tuppence.store.accounts import balance
from tuppence.store.journal import Journal


class Replies:
    def __init__(self, db: sqlite3.Connection, now: float) -> None:
        self._db, self._journal, self._now = db, Journal(db), now

    def resume(self, task_id: str, request: ResumeRequest, request_id: str) -> None:
        task = self._journal.row(task_id)
        if task["last_request"] == request_id:
            return
        if task["status"] in (*ACTIVE, "done"):
            raise Conflict(f"task {task_id} is {task['status']}, so there is nothing to resume")
        if task["pruned"] or task["proxied"]:
            why = "its transcript has been removed" if task["pruned"] else "its caller runs it"
            raise Conflict(f"task {task_id} cannot be resumed, since {why}")
        if task["status"] == "waiting":
            raise Conflict(_what_it_waits_for(task))
        _require_open_question(task, request)
        if threads.has_moved_on(self._db, task):
            raise Conflict(f"the thread of task {task_id} has moved on; send it a new turn instead")
        budget = None if request.budget_usd is None else to_nanousd(request.budget_usd)
        if budget is not None and budget < (spent := balance(self._db, f"task:{task_id}").spent):
            raise InvalidRequest(f"budget_usd is the new total, and the task has spent {show_nanousd(spent)}")
        if request.max_steps is not None and request.max_steps <= task["steps"]:
            raise InvalidRequest(f"max_steps is the new total, and the task has taken {task['steps']}")
        resumed = ev.Resumed(budget, request.max_steps, request.message, request.happened)
        self._journal.append(task_id, [resumed], self._now, last_request=request_id)

    def answer(self, task_id: str, approved: bool, request: ApprovalRequest, request_id: str) -> None:
        """Approve or deny the call that a task is waiting on."""
        task = self._journal.row(task_id)
        if task["last_request"] == request_id:
            return
        if task["status"] != "waiting":
            raise Conflict(f"task {task_id} is {task['status']}, not waiting for an approval")
        if open_ask(task):
            raise Conflict(_what_it_waits_for(task))
        key = json.loads(task["question"])["id"]
        if request.approval_id not in (None, key):
            raise Conflict(f"task {task_id} is waiting on another approval, {key}")
        answered = ev.Answered(key, approved, request.message)
        self._journal.append(task_id, [answered], self._now, last_request=request_id)

    def respond(self, task_id: str, request: AnswerRequest, request_id: str, down: bool) -> str:
        """Answer an Ask. A subagent's answer goes to the highest task that waits with it, which passes it `down`.

        Returns the task that has taken it.
        """
        family = [task := self._journal.row(task_id)]
        while not down and family[-1]["parent_id"]:
            family.append(self._journal.row(family[-1]["parent_id"]))
        if repeat := next((each for each in family if each["last_request"] == request_id), None):
            return str(repeat["id"])
        if (key := open_ask(task)) is None:
            none_open = f"task {task_id} is {task['status']}, and has no question to answer"
            raise Conflict(_what_it_waits_for(task) if task["status"] == "waiting" else none_open)
        if request.question_id not in (None, key):
            raise Conflict(f"task {task_id} is waiting on another question, {key}")
        if any(self._journal.has_response(each["id"], key) for each in family[1:]):
            raise Conflict(f"the question of task {task_id} has been answered")
        highest = next(each["id"] for each in reversed(family) if open_ask(each) == key)
        responded = ev.Responded(key, request.text)
        self._journal.append(highest, [responded], self._now, last_request=request_id)
        return str(highest)


def open_ask(task: sqlite3.Row) -> str | None:
    """The id of the Ask that a task waits on."""
    question = json.loads(task["question"]) if task["status"] == "waiting" and task["question"] else {}
    return question["id"] if question.get("type") == "ask" else None


def _what_it_waits_for(task: sqlite3.Row) -> str:
    what = "an answer: answer or cancel it" if open_ask(task) else "an approval: approve or deny it"
    return f"task {task['id']} is waiting for {what}"


def _require_open_question(task: sqlite3.Row, request: ResumeRequest) -> None:
    """Refuse an answer to a question that is not the open one."""
    asked = json.loads(task["question"] or "{}").get("id")
    if asked is None and (request.question_id or request.happened is not None):
        raise Conflict(f"task {task['id']} is {task['status']}, and has no question open")
    if request.question_id not in (None, asked):
        raise Conflict(f"task {task['id']} is waiting on another question, {asked}")
