"""The promises under a hostile model and provider; and that each safeguard is missed when it is taken away.

A simulation in one process: tests/hostile_world.py.

    python benchmarks/faults.py [FAULTS] [--safeguards]
"""

import argparse
import asyncio
import logging
import sys
from collections import Counter
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from tuppence.core.holds import Settlement
from tuppence.core.journal.events import Ended
from tuppence.core.journal.writes import identify
from tuppence.gateway.model_calls import settlement_of
from tuppence.gateway.surcharges import Surcharges
from tuppence.ledger.holds import Holds

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hostile_world import Broken, play

MAX_SEEDS = 40
"""For one safeguard to be missed in."""

_accounts, _resolve, _cost = Holds._accounts, Holds.resolve, Surcharges.cost_nanousd


def _uncapped(ledger: Holds, *where: Any) -> Any:
    return [replace(each, cap_nanousd=each.cap_nanousd * 100) for each in _accounts(ledger, *where)]


def _forgiving(ledger: Holds, settlement: Settlement, now: float) -> Any:
    is_presumed = settlement.outcome == "presumed"
    return _resolve(ledger, replace(settlement, outcome="released") if is_presumed else settlement, now)


def _prompt_only(attempt_id: str, bound: Any, outcome: Any, meter: Any, hold: Any, at: Any) -> Settlement:
    return settlement_of(attempt_id, bound, outcome, meter, replace(hold, output_tokens=0), at)


def _believing(terms: Surcharges, bill: Any, *more: Any) -> int:
    return _cost(terms, bill, *more) if bill.reported_nanousd is None else int(bill.reported_nanousd)


def _nothing(*_: Any) -> None:
    return None


WITHOUT: dict[str, tuple[str, Any]] = {
    "the cap on a hold": ("ledger.holds.Holds._accounts", _uncapped),
    "presuming an unknown outcome": ("ledger.holds.Holds.resolve", _forgiving),
    "presuming a broken stream's output": ("gateway.model_calls.settlement_of", _prompt_only),
    "doubting a reported cost": ("gateway.surcharges.Surcharges.cost_nanousd", _believing),
    "the allow-list": ("proxy.allow_list._fields", lambda *_: ()),
    "the rule on repeats": ("features.writes.hooks._repeat", _nothing),
    "the rule on doubts": ("features.writes.hooks._doubt", _nothing),
    "once_per": ("features.writes.hooks.identify", lambda arguments, schema, _: identify(arguments, schema)),
    "the second look at the record": ("agent.tool_call._is_overtaken", _nothing),
    "a write's stored intent": ("core.journal.state.TaskState._start_write", _nothing),
    "refusing a stale answer": ("ledger.replies._require_open_question", _nothing),
    "taking tasks up after a crash": ("ledger.transactions.Transactions.unfinished", lambda _: []),
    "asking who controls a goal's result": ("features.verification.proof.is_proven", lambda *_: True),
    "noticing a changed check": ("features.verification.command.changes", lambda *_: []),
    "telling form from evidence": (
        "features.verification.hooks._done",
        lambda answer, checked: Ended("done", answer=answer, verified=bool(checked)),
    ),
    "refusing an answer that fails": (
        "features.verification.hooks._try_again",
        lambda *given: Ended("done", answer=given[4]),
    ),
}


def one(seed: int) -> tuple[Counter[str], Counter[str]]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return asyncio.run(play(seed, Path(folder)))


def hold(wanted: int) -> None:
    faults, outcomes = Counter[str](), Counter[str]()
    for seed in count():
        try:
            found = one(seed)
        except Broken as broken:
            sys.exit(f"seed {seed} broke a promise: {broken.args}")
        faults, outcomes = faults + found[0], outcomes + found[1]
        if faults.total() >= wanted:
            break
    print(f"{faults.total():,} faults in {seed + 1} seeds, and no promise broken")
    for name, number in (*faults.most_common(), *outcomes.items()):
        print(f"  {name}: {number:,}")


def miss(name: str) -> bool:
    target, stand_in = WITHOUT[name]
    with patch(f"tuppence.{target}", stand_in):
        for seed in range(MAX_SEEDS):
            try:
                one(seed)
            except Broken as broken:
                print(f"without {name}: seed {seed} breaks “{broken.args[0]}”", flush=True)
                return True
    print(f"without {name}: NOT NOTICED in {MAX_SEEDS} seeds", flush=True)
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("faults", type=int, nargs="?", default=10_000)
    parser.add_argument("--safeguards", action="store_true", help="take each away in turn, instead")
    options = parser.parse_args()
    logging.disable()  # Crashes leave futures that nobody awaits.
    if options.safeguards:
        sys.exit(sum(not miss(name) for name in WITHOUT))
    hold(options.faults)
