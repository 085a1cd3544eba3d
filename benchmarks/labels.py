"""Labelling with no key and no GPU, through the real service under its defaults.

Usage: python benchmarks/labels.py DATA [ROWS]
"""

import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import yaml
from guards import rows_of

from tuppence.scratch import scratch

SEED, TUNING_ROWS = 0, 400
"""The method was chosen on so many rows, which are left out."""


def suites(data, size):
    rows = rows_of(data / "local_banking77.jsonl")
    random.Random(SEED).shuffle(rows)
    labels = [row["label"] for row in rows_of(data / "local_banking77_labels.jsonl")]
    request = "Classify this message from a bank's customer: "
    yield "Banking77", labels, [(request + row["prompt"], row["answer"]) for row in rows[TUNING_ROWS:][:size]]
    for name, own in yaml.safe_load(Path(__file__).with_name("label_sets.yaml").read_text()).items():
        cases = [
            (f"{own['request']}\n\n{text}", label)
            for label, texts in own["messages"].items()
            for text in texts
        ]
        yield name, [*own["messages"]], cases


def is_right(client, labels, case):
    return client.run(case[0], checks=[{"labels": labels}]).answer == case[1]


def main(data, size=None):
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_"))}
    with scratch("labels-") as service, ThreadPoolExecutor(4) as pool:
        service.configure({})
        service.start({"HF_HOME": str(Path.home() / ".cache/huggingface")} | hub)
        print("| Messages | Labels | Right | Seconds each |\n|---|---|---|---|")
        for name, labels, cases in suites(Path(data), size and int(size)):
            started = time.monotonic()
            right = sum(pool.map(partial(is_right, service.client, labels), cases))
            each_s = (time.monotonic() - started) / len(cases)
            print(f"| {name} | {len(labels)} | {right:,} of {len(cases):,} | {each_s:.2f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
