"""Two real small models as a ladder, beside each alone, through the real service.

    python benchmarks/ladder_models.py [SMALL LARGE] [--simulated]

A model is a Hugging Face name, with `:Q4K` or the like to quantise it. Each runs in an embedded engine behind a
loopback provider, which bills a token at the model's size: $1 a million for each billion parameters. The twenty
questions are model-written, and each has a check that knows its answer and does not tell it.
`--simulated` puts made-up models in their place, to try this script.
"""

import argparse
import asyncio
import re
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

from harness import Service
from tuppence.config.loader import merge
from tuppence.core.calls import Prompt, Reply
from tuppence.core.messages import AssistantMessage, UserMessage
from tuppence.local.embedded.engine import EmbeddedEngine
from tuppence.testing import Price, Say, SimulatedProvider, Status

MODELS = [f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M")]
OUTPUT_TOKENS = 20
QUESTIONS = {
    "What is the capital of France?": "Paris",
    "What is 17 + 26?": "43",
    "Which planet is the largest?": "Jupiter",
    "What is the capital of Australia?": "Canberra",
    "What is 7 times 8?": "56",
    "What is the plural of mouse?": "mice",
    "What is the chemical symbol for gold?": "Au",
    "How many minutes are in three hours?": "180",
    "Which month comes after April?": "May",
    "What is the past tense of buy?": "bought",
    "What is 100 minus 37?": "63",
    "Which currency does Japan use?": "yen",
    "Order 5512 was sent to Leeds on Monday. To which city was it sent?": "Leeds",
    "How many sides has a hexagon?": "six|6",
    "What is the capital of Canada?": "Ottawa",
    "What is the opposite of hot?": "cold",
    "A tent costs $40. What do three tents cost?": "120",
    "What is the Spanish word for water?": "agua",
    "Which day comes two days before Friday?": "Wednesday",
    "Who wrote Hamlet?": "Shakespeare",
}
CHECK = """
@check(evidence=True)
def answer_{number}(text):
    return re.search(r"\\b({answer})\\b", text, re.IGNORECASE) is not None
"""
ARMS = {"the small model": {"tier": "budget"}, "the large model": {"tier": "standard"}, "the ladder": {}}


def billions(spec):
    number, unit = re.search(r"-([\d.]+)([MB])\b", spec).groups()
    return float(number) / (1000 if unit == "M" else 1)


class Engines:
    """Decoding is greedy, so a prompt that has been answered before is not run again."""

    def __init__(self, specs, folder):
        self._engines, self._said = {}, {}
        for name, (model, _, quantize) in zip(
            ("small", "large"), (s.partition(":") for s in specs), strict=True
        ):
            engine = EmbeddedEngine(model, quantize=quantize or None, context_tokens=2048, cache_dir=folder)
            self._engines[name] = engine

    async def __call__(self, request):
        self._loop = asyncio.get_running_loop()
        # Without the time of day, so that each arm puts the same question.
        turns = [
            (each.role, each.text.partition("\n\n<context>")[0])
            for each in request.blocks
            if each.in_messages
        ]
        messages = tuple((UserMessage if role == "user" else AssistantMessage)(text) for role, text in turns)
        if (key := (request.model, *turns)) not in self._said:
            prompt = Prompt(request.system, messages)
            reply = await self._engines[request.model].complete(prompt, OUTPUT_TOKENS, lambda _: None)
            if not isinstance(reply, Reply):
                return Status(400, message=reply.detail)
            self._said[key] = reply.message.text
        return Say(self._said[key])

    def close(self):
        for engine in self._engines.values() if self._said else ():
            asyncio.run_coroutine_threadsafe(engine.close(), self._loop).result()


def made_up(request):
    number = next((at for at, asked in enumerate(QUESTIONS) if asked in request.user_texts[0]), 0)
    knows = number % 2 == 0 if request.model == "small" else number % 5 != 1
    return [*QUESTIONS.values()][number] if knows else "I am not sure."


def measure(service, name, fields):
    began = time.monotonic()
    tasks = [
        service.wait(
            service.submit(f"{asked} Answer briefly.", kind="simple", checks=[f"answer_{at}"], **fields)
        )
        for at, asked in enumerate(QUESTIONS)
    ]
    assert {task["status"] for task in tasks} <= {"done", "needs_human", "stopped"}, [
        t["reason"] for t in tasks
    ]
    by = Counter(task["model"] for task in tasks if task["verified"])
    cost = sum(float(task["cost_usd"]) for task in tasks)
    print(
        f"{name:16} {by.total()} of {len(tasks)} done {dict(by)}, ${cost / max(1, by.total()) * 1e6:.0f} for a million"
        f" tasks done; {sum(task['steps'] for task in tasks)} steps, {time.monotonic() - began:.0f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--simulated", action="store_true")
    given = parser.parse_args()
    rates = dict(zip(("small", "large"), map(billions, given.models), strict=True))
    with tempfile.TemporaryDirectory() as name, SimulatedProvider(caching=False) as sim:
        folder = Path(name)
        engines = Engines(given.models, folder)
        sim.respond = made_up if given.simulated else engines
        sim.price = {model: Price(rate, rate, rate, rate) for model, rate in rates.items()}
        checks = (CHECK.format(number=at, answer=answer) for at, answer in enumerate(QUESTIONS.values()))
        (folder / "checks.py").write_text("import re\nfrom tuppence import check\n" + "".join(checks))
        config = merge(sim.config(model="small", tier="budget"), sim.config(model="large", tier="standard"))
        with Service(folder, config | {"refine": {"python": ["checks.py"]}}, None) as service:
            try:
                for arm, fields in ARMS.items():
                    measure(service.up(), arm, fields)
            finally:
                engines.close()
            service.home.log.unlink()


if __name__ == "__main__":
    main()
