import pytest

from tuppence.core.journal.compaction import LogEntry
from tuppence.features.compaction.snapshot_log import fitted, line_of
from tuppence.features.compaction.snapshot_names import index


@pytest.mark.parametrize(
    ("in_view", "max_chars", "listed"),
    [
        ("", 99, "job-7 src/app.py"),
        ("Read(src/app.py)", 99, "job-7"),
        ("見/work/src/app.py.bak, job-71", 99, ""),
        ("src/ app.py job -7", 99, "job-7 src/app.py"),
        ("", 8, "app.py"),
    ],
)
def test_the_index_lists_names_that_fit_and_are_not_part_of_anything_shown(in_view, max_chars, listed):
    assert index(["src/app.py", "app.py", "job-7"], in_view, max_chars) == listed


def test_older_writes_stay_without_their_results_and_one_in_doubt_stays_longest():
    entries = [
        LogEntry("1.1", "doubt", "pay(a)", "timed out"),
        LogEntry("2.1", "write", "pay(b)"),
        LogEntry("3.1", "write", "pay(c)", "paid"),
        LogEntry("4.1", "read", "see(d)", "fine"),
        LogEntry("5.1", "read", "see(e)", "fine"),
    ]

    def lines(writes):
        return [line_of(entry) for entry in fitted(entries, 20, writes * len("1.1 pay(a)\n"))]

    assert lines(3) == ["1.1 pay(a)", "2.1 pay(b)", "3.1 pay(c)", "5.1 see(e) → fine"]
    assert lines(2) == ["1.1 pay(a)", "3.1 pay(c)", "5.1 see(e) → fine"]
    assert lines(1) == ["1.1 pay(a)", "5.1 see(e) → fine"]
