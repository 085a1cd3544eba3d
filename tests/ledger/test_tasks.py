from decimal import Decimal

import pytest

from tuppence.core.calls import Usage
from tuppence.core.errors import Conflict, InvalidRequest, NotFound
from tuppence.core.journal.events import Asked, Ended, Nudged
from tuppence.core.requests import ApprovalRequest
from tuppence.store.reader import EVENTS_PER_READ


def test_an_idempotency_key_names_one_request(office):
    assert [office.submit(task, idempotency_key="k") for task in "ab"] == ["a", "a"]
    with pytest.raises(Conflict, match="different request"):
        office.submit("c", prompt="Something else.", idempotency_key="k")
    assert [task.id for task in office.transactions.unfinished()] == ["a"]


@pytest.mark.parametrize(
    ("ends", "status"), [("waiting", "cancelled"), ("deferred", "cancelled"), ("done", "done")]
)
def test_a_cancellation_outlasts_a_pause_that_crossed_it(office, ends, status):
    office.start("a")
    office.transactions.cancel("a")
    office.record("a", Ended(ends))
    assert office.reader.task("a").status == status


def test_a_cancelled_task_gets_no_hold_and_no_loop(office):
    office.start("running")
    office.submit("queued")
    assert [office.transactions.cancel(task).status for task in ("running", "queued")] == [
        "running",
        "cancelled",
    ]
    assert office.hold("running", "1", 1) is None
    assert office.transactions.claim("queued", "loop") is None


def test_an_approval_answers_its_own_question_once(office):
    office.start("a")
    office.record("a", Asked("approval", "q1", "c1", "refund", {"usd": 5}), Ended("waiting"))
    assert office.reader.task("a").question.arguments == {"usd": 5}
    with pytest.raises(Conflict, match="another approval"):
        office.transactions.answer("a", True, ApprovalRequest(approval_id="q0"), "r0")
    for _ in range(2):
        office.transactions.answer("a", True, ApprovalRequest(approval_id="q1"), "r1")
    assert office.types("a").count("answered") == 1
    assert (office.reader.task("a").status, office.reader.task("a").question) == ("queued", None)


def test_a_task_itemises_its_own_and_its_subagents_calls(office):
    office.start("parent")
    office.start("child", parent_id="parent")
    for task, attempt in [("parent", "1"), ("child", "2"), ("child", "3"), ("parent", "open")]:
        office.hold(task, attempt, 10)
    office.settle("parent", "1", 5, usage=Usage(1, 2, 3, 4))
    office.settle("child", "2", outcome="presumed")
    office.settle("child", "3", outcome="released")
    task = office.reader.task("parent").model_dump(mode="json")
    assert task["cost_usd"] == "0.15"
    assert [(call["usage"], call["cost_usd"], call["presumed"]) for call in task["calls"]] == [
        ({"input": 1, "cache_write": 2, "cache_read": 3, "output": 4}, "0.05", False),
        (None, "0.10", True),
    ]
    assert office.reader.task("child").cost_usd == Decimal("0.10")


def test_pages_are_newest_first_and_steady_while_tasks_arrive(office):
    office.start(*"abcd")
    first = office.reader.tasks(2)
    office.submit("e")
    second = office.reader.tasks(2, first.next)
    assert ([task.id for task in first.tasks + second.tasks], second.next) == (list("dcba"), None)
    assert [task.id for task in office.reader.tasks(9, status="queued").tasks] == ["e"]
    for cursor in ("", "-1", "1 OR 1", "9" * 30):
        with pytest.raises(InvalidRequest, match="cursor"):
            office.reader.tasks(2, cursor)
    with pytest.raises(NotFound, match="nobody"):
        office.reader.task("nobody")


def test_a_long_journal_is_read_in_parts(office):
    office.start("a")
    office.record("a", *[Nudged("Go on.")] * EVENTS_PER_READ)
    first = office.reader.events("a")
    rest = office.reader.events("a", first[-1].seq)
    assert [event.seq for event in first + rest] == list(range(1, EVENTS_PER_READ + 4))
    assert len(rest) == 3
