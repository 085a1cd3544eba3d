from tuppence.core.calls import Usage
from tuppence.core.commits import COMMIT, RECEIPT, Commit, Receipt
from tuppence.core.holds import Blocked, Granted, HoldRequest, Refused, Settlement
from tuppence.core.journal.events import Asked, Replied
from tuppence.core.messages import AssistantMessage, ToolCall, ToolResult, portable, replayable

THINKING = ({"type": "thinking", "thinking": "在庫は?", "signature": "s"},)


def test_a_portable_history_has_no_thinking_and_distinct_plain_ids():
    turn = [AssistantMessage("", (ToolCall("stock:0", "stock", "{}"),), THINKING), ToolResult("stock:0", "7")]
    history = portable(turn * 2)
    assert history == [
        message
        for id_ in ("c00000000", "c00000001")
        for message in (AssistantMessage("", (ToolCall(id_, "stock", "{}"),)), ToolResult(id_, "7"))
    ]
    assert portable(history) == history


def test_missing_and_repeated_ids_and_odd_names_are_mended():
    calls = [("", "a.b"), ("old", ""), ("new", "x" * 99), ("new", "stock")]
    message = replayable(AssistantMessage("", tuple(ToolCall(*call, "{}") for call in calls)), {"old"}, 2)
    assert [(call.id, call.name) for call in message.tool_calls] == [
        ("s00002000", "a_b"),
        ("s00002001", "unnamed"),
        ("new", "x" * 64),
        ("s00002003", "stock"),
    ]


def test_commits_and_receipts_cross_between_actors_unchanged():
    events = (
        Replied(AssistantMessage("é\0", (ToolCall("c", "t", "{"),), THINKING), "end", Usage(1, 2, 3, 4)),
        Asked("approval", "k", "c", "refund", {"order": 10**30, "usd": 0.1, "note": None}),
    )
    settlements = (Settlement("0", "settled", 5, Usage(output=1)),)
    commit = Commit(
        "t", 1, 2, settlements, events, HoldRequest("1", "main", "m", 2**70), (("kind", "text", ("surge",)),)
    )
    assert COMMIT.unpack(COMMIT.pack(commit)) == commit
    for hold in (None, Granted(1, 2), Refused("day", 1, 2, 3), Blocked(shared=True)):
        assert RECEIPT.unpack(RECEIPT.pack(Receipt(hold))) == Receipt(hold)
