"""The tasks on which generate-score-repair is measured, and what counts as right."""

import gzip
import json
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from jsonschema import Draft202012Validator
from pydantic import TypeAdapter
from refine_ifeval import CUSTOM, translate

from tuppence.checks.runner import run_checks
from tuppence.core.checks import Check, Checks
from tuppence.core.messages import Json
from tuppence.local.agreement import last_number

SEED = 3
TUNING_ROWS = 60
"""The first rows of each shuffled file are for tuning, and are never reported."""

_CHECKS: TypeAdapter[tuple[Check, ...]] = TypeAdapter(Checks)


@dataclass(frozen=True)
class Task:
    request: str
    preset: str
    max_output_tokens: int
    is_right: Callable[[str], Awaitable[bool]]
    checks: tuple[Check, ...] = ()
    output_schema: Json | None = None


def read_rows(file: Path) -> list[Json]:
    data = file.read_bytes()
    return [
        json.loads(line) for line in (gzip.decompress(data) if file.suffix == ".gz" else data).splitlines()
    ]


def ifeval(row: Json, data: Path) -> Task:
    checks = _CHECKS.validate_python(
        [c for rule in row["constraints"] for c in translate(rule["type"], rule["args"])]
    )

    async def is_right(text: str) -> bool:
        return bool(text.strip()) and not (await run_checks(text, checks, None, CUSTOM)).issues

    return Task(row["prompt"], "draft", 400, is_right, checks)


def gsm8k(row: Json, data: Path) -> Task:
    async def is_right(text: str) -> bool:
        return last_number(text) == Decimal(row["answer"].replace(",", ""))

    return Task(
        f"{row['prompt']}\nWork it out step by step, and end with the number.", "calculate", 256, is_right
    )


def banking77(row: Json, data: Path) -> Task:
    async def is_right(text: str) -> bool:
        return bool(text == row["answer"])

    labels = [label["label"] for label in read_rows(data / "local_banking77_labels.jsonl")]
    request = f'Classify this message from a bank\'s customer: "{row["prompt"]}"'
    return Task(request, "classify", 32, is_right, _CHECKS.validate_python([{"labels": labels}]))


def schemas(row: Json, data: Path) -> Task:
    """Right means valid against the schema, as judged by jsonschema alone on the text returned."""
    tool = row["tools"][0].get("function", row["tools"][0])

    async def is_right(text: str) -> bool:
        try:
            return Draft202012Validator(tool["parameters"]).is_valid(json.loads(text))
        except ValueError:
            return False

    request = f"Extract the details of this request: {row['messages'][-1]['content']}"
    return Task(request, "extract", 64, is_right, output_schema=tool["parameters"])


SUITES = {
    "ifeval": ("local_ifeval.jsonl.gz", ifeval),
    "gsm8k": ("local_gsm8k.jsonl", gsm8k),
    "banking77": ("local_banking77.jsonl", banking77),
    "schemas": ("local_bfcl_simple.jsonl", schemas),
}


def sample(data: Path, suite: str, size: int, *, tuning: bool) -> list[Task]:
    file, make = SUITES[suite]
    rows = read_rows(data / file)
    random.Random(SEED).shuffle(rows)
    return [make(row, data) for row in (rows[:TUNING_ROWS] if tuning else rows[TUNING_ROWS:])[:size]]


async def translation_agreement(data: Path) -> Json:
    """How often the checks give IFEval's own verdict on the recorded answers."""
    verdicts, differences = 0, dict[str, int]()
    for row in read_rows(data / "local_ifeval.jsonl.gz"):
        for index, rule in enumerate(row["constraints"]):
            task = ifeval(row | {"constraints": [rule]}, data)
            for recorded in row["recorded"].values():
                verdicts += 1
                if await task.is_right(recorded["response"]) != recorded["passed"][index]:
                    differences[rule["type"]] = differences.get(rule["type"], 0) + 1
    return {"verdicts": verdicts, "same": verdicts - sum(differences.values()), "differences": differences}
