"""The console's routes and `report` on a home with 100,000 tasks and a million ledger entries.

Usage: python benchmarks/console.py
       python benchmarks/console.py --search-against CHECKOUT

The entries are made up and spread over a year. The service is real, and its provider is simulated.
The second form needs no service. It compares searches with those of a checkout from before the index, by CPU time.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

from harness import Service
from rig import keeps_working
from tuppence.config.home import Home
from tuppence.store import search
from tuppence.store.database import migrations, open_database, transaction
from tuppence.testing import SimulatedProvider

TASKS, CALLS_EACH, ROUNDS = 100_000, 10, 7
ROUTES = (
    *(
        "overview",
        "overview?days=30",
        "attention",
        "health",
        "tasks?limit=20",
        "tasks?limit=20&status=failed",
    ),
    *("tasks?limit=20&search=nothing", "tasks?limit=20&search=order&status=failed", "tasks/t5000"),
    *(f"report?by={by}" for by in ("day", "model", "profile", "key")),
)
_COUNT = "WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < :{})"
FILL = (
    f"""{_COUNT.format("tasks")}
    INSERT INTO tasks (id, title, kind, profile, budget, max_steps, status, answer, verified, created_at, updated_at)
    SELECT 't' || i, substr('Where is order ' || i || '? ' || words(15), 1, 120), 'tool', 'p' || i % 5, 1e8, 15, 'done',
        words(70), i % 2, :start + i * :gap, :start + i * :gap FROM n""",
    """INSERT INTO events SELECT id, 1, created_at, 'submitted',
        json_object('type', 'submitted', 'request', json_object('prompt', title || ' ' || words(25))) FROM tasks""",
    f"""{_COUNT.format("each")}
    INSERT INTO attempts (id, task_id, role, model, day, held_at, hold, basis, widening, output_limit, state, cost,
        input, cache_write, cache_read, output, hit_rate)
    SELECT tasks.id || '-' || i, tasks.id, iif(i, 'main', 'helper'), 'm' || i % 4, date(created_at, 'unixepoch'),
        created_at, 900, '', 1, 100, 'settled', 500, 10, 100, 900, 50, 0.9 FROM tasks CROSS JOIN n""",
    "INSERT INTO billed SELECT * FROM billed",
)
SCRIPTS_BEFORE_INDEX = 14
SEARCHES = {
    "a word that no task has": ("nothing", None),
    "a word of one title": ("77777", None),
    "two words of one title": ("order 77777", None),
    "a word of every title": ("order", None),
    "the same, where a status leaves none": ("order", "failed"),
    "two Chinese characters": ("退款", None),
}
TIMER = """
import json, sys, time
from contextlib import closing
from pathlib import Path
from tuppence.store.database import open_for_reading
from tuppence.store.reader import Reader

def timed(search, status):
    began = time.process_time()
    with closing(open_for_reading(Path(sys.argv[1]))) as db:
        found = len(Reader(db).tasks(20, status=status, search=search).tasks)
    return 1000 * (time.process_time() - began), found

print(json.dumps([sorted(timed(*each) for _ in range(9))[4] for each in json.loads(sys.argv[2])]))
"""


def made_up_words():
    """From 30,000, as often as a language's are by rank. One in fifty is Chinese."""
    seeded = random.Random(1)
    known = ["".join(seeded.choices("abcdefghiklmnoprstuvwy", k=seeded.randint(2, 9))) for _ in range(30_000)]
    for rank in range(49, len(known), 50):
        known[rank] = "".join(seeded.choices("退款订单客户发票库存地址", k=4))
    weights = [*itertools.accumulate(1 / rank for rank in range(1, len(known) + 1))]
    return lambda count: " ".join(seeded.choices(known, cum_weights=weights, k=count))


def fill(home, statements=FILL):
    """As a release before the index stored them. Opening it upgrades it."""
    year_s = 365 * 86_400
    values = {"tasks": TASKS, "each": CALLS_EACH, "start": time.time() - year_s - 3600, "gap": year_s / TASKS}
    with closing(open_database(home.database, migrations()[:SCRIPTS_BEFORE_INDEX])) as db, transaction(db):
        db.create_function("words", 1, made_up_words())
        db.execute("INSERT INTO settings VALUES ('timezone', 'UTC')")
        for statement in statements:
            db.execute(statement, values)


def median_ms(action):
    times = []
    for _ in range(ROUNDS):
        began = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def time_searches(home, checkout):
    command = [sys.executable, "-B", "-c", TIMER, home.database, json.dumps([*SEARCHES.values()])]
    env = os.environ | {"PYTHONPATH": str(checkout / "src")}
    return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)


def compare_search(checkout):
    with tempfile.TemporaryDirectory() as folder:
        (home := Home(Path(folder))).create()
        fill(home, FILL[:2])
        before, size, began = time_searches(home, checkout), home.database.stat().st_size, time.process_time()
        open_database(home.database).close()
        upgrade_s, growth = time.process_time() - began, home.database.stat().st_size - size
        print(f"The upgrade takes {upgrade_s:.1f} s, and adds {growth / TASKS:,.0f} bytes a task")
        after = time_searches(home, Path(__file__).parent.parent)
        for name, (old_ms, old_found), (new_ms, new_found) in zip(SEARCHES, before, after, strict=True):
            times = f"{old_ms:6.1f} ms, then {new_ms:5.1f} ms: {new_ms / old_ms:.2f}"
            print(f"{name:38} {times}; found {old_found}, then {new_found}")
        words = made_up_words()
        texts = [(words(43), words(70)) for _ in range(2000)]
        with closing(open_database(home.database)) as db:
            began = time.process_time()
            for number, (prompt, answer) in enumerate(texts, TASKS + 1):
                with transaction(db):
                    db.execute(
                        "INSERT INTO task_words (rowid, id, prompt) VALUES (?, ?, ?)",
                        (number, f"t{number}", search.searchable(prompt)),
                    )
                with transaction(db):
                    search.set_answer(db, number, answer)
        print(
            f"Indexing takes {1000 * (time.process_time() - began) / len(texts):.2f} ms a task, with two commits"
        )


def main():
    config = {
        "budget": {"daily_usd": 1000, "timezone": "UTC", "surge_calls": 10**6},
        "search": {"model": None},
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        SimulatedProvider(keeps_working) as sim,
        Service(Path(folder), sim.config() | config) as service,
    ):
        fill(service.home)
        open_database(service.home.database).close()
        service.up()
        for route in ROUTES:
            took = median_ms(lambda route=route: service.http.get(f"/v1/{route}").raise_for_status())
            print(f"{route:45} {took:5.0f} ms")
        print(
            f"{'tuppence report, with Python starting':45} {median_ms(lambda: service.cli_json('report')):5.0f} ms"
        )

        def task():
            assert service.wait(service.submit(max_steps=50, budget_usd=5))["steps"] == 50

        def browse():
            while not done.wait(0.1):
                for route in ("attention", "overview?days=30", "tasks?limit=20&search=nothing"):
                    service.http.get(f"/v1/{route}")

        task()
        alone, done = median_ms(task), threading.Event()
        (browser := threading.Thread(target=browse)).start()
        watched = median_ms(task)
        done.set()
        browser.join()
        print(
            f"A task of 50 steps takes {watched / alone:.2f} times as long while pages load ten times a second"
        )
        service.home.log.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search-against", type=Path, metavar="CHECKOUT")
    if checkout := parser.parse_args().search_against:
        compare_search(checkout)
    else:
        main()
