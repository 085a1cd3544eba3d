"""A real small model remembers facts in some tasks, and uses them in others, through the service and a `kill -9`.

benchmarks/memory.py [--embedded MODEL[:QUANTISATION] | --url http://127.0.0.1:8080/v1 [--model ID]] [--facts N]

Each question is also asked before anything is remembered, so that a lucky guess would show. The embedded engine offers
its model only Remember, with the user's own words, for a plain order. A server's model chooses the tool and the words.
"""

import argparse
import os
import time

from huggingface_hub.constants import HF_HOME

from tuppence.errands.runner import KEY_VARIABLE, config_for_server
from tuppence.scratch import scratch

CASES = (
    ("our tent poles come from Ridgeline Ltd.", "Where do our tent poles come from?", "ridgeline"),
    ("my accountant is called Priya Nair.", "What is the name of my accountant?", "priya"),
    ("the warehouse closes at 4:45 on Fridays.", "When does the warehouse close on Fridays?", "4:45"),
    ("we send parcels with Swallow Couriers.", "Which courier takes our parcels?", "swallow"),
    ("the shop's van is dark green.", "What colour is the van?", "green"),
    ("returns are accepted for 37 days.", "How long does a customer have to return something?", "37"),
)
"""The fact, a question, and what a right answer holds."""


def config_of(options):
    if options.url:
        config = config_for_server(options.url, options.model)
        return {section: value for section, value in config.items() if section != "tools"}
    model, _, quantize = options.embedded.partition(":")
    return {"embedded": {"model": model, "quantize": quantize or None}} if model else {}


def run(client, prompt):
    task = client.run(prompt)
    print(f"  {prompt} → {task.status}, {task.model}: {(task.answer or task.reason)[:160]!r}", flush=True)
    return task


def right_answers(client, cases):
    tasks = ((run(client, question), word) for _, question, word in cases)
    return sum(task.status == "done" and word in task.answer.lower() for task, word in tasks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embedded", default="", help="a model for the embedded engine, in place of its own")
    parser.add_argument("--url", help="an OpenAI-compatible server of your own")
    parser.add_argument("--model", default="default", help="its name for the model")
    parser.add_argument("--facts", type=int, default=len(CASES), help="only so many")
    options = parser.parse_args()
    cases, started = CASES[: options.facts], time.monotonic()
    hub = {name: value for name, value in os.environ.items() if name.startswith(("HF_", "SSL_CERT_"))}
    env = hub | {"HF_HOME": HF_HOME, KEY_VARIABLE: "none"}
    with scratch("memory-") as service:
        client = service.client
        service.configure(config_of(options))
        service.start(env)
        print("Before:")
        guessed = right_answers(client, cases)
        print("Remembering:")
        orders = [run(client, f"Remember that {fact}") for fact, _, _ in cases]
        facts = {each.task_id: each.fact.lower() for each in client.memories("accepted").memories}
        kept = sum(
            task.status == "done" and word in facts.get(task.id, "")
            for task, (_, _, word) in zip(orders, cases, strict=True)
        )
        service.kill()
        service.start(env)
        print("After kill -9:")
        used = right_answers(client, cases)
    print("\n| Facts | Answered rightly before | Remembered | Answered rightly after | Seconds |")
    print("|---" * 5 + "|")
    print(f"| {len(cases)} | {guessed} | {kept} | {used} | {time.monotonic() - started:.0f} |")


if __name__ == "__main__":
    main()
