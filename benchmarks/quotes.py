"""How often a quote's high figure covers an unseen run, on the recorded costs of mini-swe-agent.

Usage: python benchmarks/quotes.py DATA
"""

import gzip
import json
import random
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from statistics import mean

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.journal.events import Planned, Routed
from tuppence.core.money import to_nanousd
from tuppence.quotes.estimate import QuotedTask, quote
from tuppence.quotes.views import PastTask
from tuppence.store.database import open_for_reading
from tuppence.store.reader import Reader

# Gemini 3 Pro's prices in those runs, and caps that no run comes near.
CONFIG = """
budget: {daily_usd: 1000}
providers: {recorded: {api: openai-chat, base_url: "http://127.0.0.1:9/v1"}}
models:
  gemini: {provider: recorded, context_tokens: 1000000, max_output_tokens: 8192,
           usd_per_mtok: {input: 2, output: 12, cache_read: 0.2}}
tiers: {standard: [gemini]}
"""
PLAN = Planned("medium", 1000, to_nanousd(100), text_only=False, needs_tools=True, reason="")
ROUTE = Routed("standard", ("gemini",), "")
DRAWS = 2000


def past_task(run):
    usage = run["meta"]["usage"]
    request = next(message["content"] for message in run["messages"] if message["role"] == "user")
    cost = to_nanousd(sum(step["cost_usd"] for step in usage))
    return PastTask(None, "gemini", "done", len(usage), PLAN.max_steps, len(request.encode()), cost)


def report(name, cases, settings):
    budget = Reader(open_for_reading(settings.home.database)).budget(settings.config.budget.caps)
    figures = []
    for history, new in cases:
        job = QuotedTask(PLAN, ROUTE, None, new.request_bytes, waits_for_budget=False)
        quoted = quote(job, history, budget, settings, datetime.now(UTC))
        figures.append((float(quoted.expected_usd), float(quoted.high_usd), new.cost_nanousd / 1e9))
    expected, high, true = map(mean, zip(*figures, strict=True))
    covered = mean(cost <= most for _, most, cost in figures)
    print(f"{name}: covers {covered:.1%}; mean expected ${expected:.3f}, high ${high:.3f}, true ${true:.3f}")


def main(data):
    with gzip.open(data / "traj_miniswe.jsonl.gz") as lines:
        # A few runs have steps with no recorded cost.
        recorded = (run for run in map(json.loads, lines) if all(s["cost_usd"] for s in run["meta"]["usage"]))
        runs = [past_task(run) for run in recorded]
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "config.yaml")).write_text(CONFIG)
        settings = load_settings(Home(Path(folder)), config, {})
        draw = random.Random(0)
        for size in (10, 20, 50, 150):
            samples = (draw.sample(runs, size + 1) for _ in range(DRAWS))
            report(f"from {size} runs drawn at random", ((past, new) for *past, new in samples), settings)
        first = settings.config.quotes.min_tasks
        in_order = ((runs[:at], runs[at]) for at in range(first, len(runs)))
        report(f"each of {len(runs) - first} runs from those before it in the file", in_order, settings)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
