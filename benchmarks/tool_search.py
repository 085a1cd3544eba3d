"""Recall and speed of the tool search, on public tool catalogues.

    python benchmarks/tool_search.py DATA_FOLDER [cold] [learning] [neglect] [speed] [--tuning]

Queries are split in two by a hash of their id. The settings were chosen on one half (--tuning), and the
other is reported. The model is the real one, and all the work is done by the product's own ToolIndex.
"""

import argparse
import gzip
import json
import statistics
import time
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tuppence.config.loader import default_config
from tuppence.core.messages import ToolSpec
from tuppence.tools.search.config import SearchConfig
from tuppence.tools.search.embedder import Embedder
from tuppence.tools.search.index import ToolIndex

DEFAULTS = SearchConfig(**default_config()["search"])
NEAR_DUPLICATE = 0.8
"""The cosine from which two queries count as one reworded."""


@dataclass(frozen=True)
class Query:
    text: str
    gold: frozenset[str]


def rows(folder: Path, name: str) -> list[dict[str, Any]]:
    (path,) = folder.glob(f"tools_{name}.jsonl*")
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.split(b"\n") if line]


def catalogue(folder: Path, name: str) -> dict[str, tuple[ToolSpec, str]]:
    """By the name that an agent would call: each tool, and the name by which the labels know it."""
    tools = {}
    for row in rows(folder, f"{name}_catalog"):
        called = f"mcp__{row['server']}__{row['name']}" if row.get("server") else row["name"]
        called = called.replace(".", "_")
        while called in tools:
            called += "_"
        tools[called] = ToolSpec(called, row["description"] or "", row["parameters"] or {}), row["name"]
    return tools


def halves(folder: Path, name: str) -> tuple[list[Query], list[Query]]:
    """For tuning and for reporting, each in a fixed random order."""
    both: tuple[list[Query], list[Query]] = [], []
    for row in sorted(rows(folder, f"{name}_queries"), key=lambda row: zlib.crc32(row["query"].encode())):
        both[zlib.crc32(row["id"].encode()) % 2].append(Query(row["query"], frozenset(row["gold"])))
    return both


def index_of(specs: Iterable[ToolSpec], model: str | None = DEFAULTS.model) -> ToolIndex:
    index = ToolIndex(DEFAULTS.model_copy(update={"model": model, "wait_s": 600}))
    index.update(list(specs))
    return index


def recalls(
    index: ToolIndex, tools: dict[str, tuple[ToolSpec, str]], queries: Sequence[Query]
) -> list[float]:
    found = [{tools[name][1] for name, _ in index.search(query.text, tools, 10)} for query in queries]
    if index.problem:
        raise SystemExit(index.problem)
    return [len(query.gold & names) / len(query.gold) for query, names in zip(queries, found, strict=True)]


def summary(values: Sequence[float]) -> str:
    margin = 1.96 * statistics.stdev(values) / len(values) ** 0.5
    return f"{statistics.fmean(values):.3f} ± {margin:.3f} ({len(values):,} queries)"


def cold(folder: Path, tuning: bool) -> None:
    for name in ("toole", "bfcl", "livemcp"):
        tools, queries = catalogue(folder, name), halves(folder, name)[not tuning]
        for label, model in (("words alone", None), ("with the model", DEFAULTS.model)):
            index = index_of((spec for spec, _ in tools.values()), model)
            print(f"{name}, {label}: {summary(recalls(index, tools, queries))}", flush=True)


def learning(folder: Path, tuning: bool) -> None:
    tools, (taught, asked) = catalogue(folder, "toole"), halves(folder, "toole")
    if tuning:
        taught, asked = taught[1500:], taught[:1500]
    called = {label: name for name, (_, label) in tools.items()}
    by_tool = defaultdict(list)
    for query in taught:
        for label in sorted(query.gold):
            by_tool[called[label]].append(query.text)
    uses = [(text, name) for name, texts in by_tool.items() for text in texts[-DEFAULTS.uses_per_tool :]]

    index = index_of(spec for spec, _ in tools.values())
    index.learn(uses)
    after = recalls(index, tools, asked)
    print(f"toole, after {len(uses):,} uses: {summary(after)}")

    embedder = Embedder(DEFAULTS.model or "")
    nearest = (embedder.embed([q.text for q in asked]) @ embedder.embed([text for text, _ in uses]).T).max(
        axis=1
    )
    fresh = [recall for recall, cosine in zip(after, nearest, strict=True) if cosine < NEAR_DUPLICATE]
    print(f"  without the near-duplicates of a use: {summary(fresh)}", flush=True)


def neglect(folder: Path, tuning: bool) -> None:
    """What learning costs the tools that have not been used yet."""
    tools, (taught, asked) = catalogue(folder, "toole"), halves(folder, "toole")
    if tuning:
        taught, asked = taught[1500:], taught[:1500]
    used = {label: name for name, (_, label) in tools.items() if zlib.crc32(name.encode()) % 2}
    others = [query for query in asked if query.gold.isdisjoint(used)]
    index = index_of(spec for spec, _ in tools.values())
    print(f"toole, half of the tools, cold: {summary(recalls(index, tools, others))}")
    index.learn(
        [(query.text, used[label]) for query in taught for label in sorted(query.gold) if label in used]
    )
    print(f"  once only the other half has learned: {summary(recalls(index, tools, others))}", flush=True)


def speed(folder: Path, tuning: bool) -> None:
    specs = [spec for name in ("bfcl", "livemcp") for spec, _ in catalogue(folder, name).values()]
    specs = [replace(spec, name=f"{spec.name}_{at}") for at, spec in enumerate(specs[:1000])]
    names = [spec.name for spec in specs]
    started = time.perf_counter()
    index = index_of(specs)
    index.search("warm up", names, 10)
    print(f"loading the model and reading {len(specs):,} tools: {time.perf_counter() - started:.1f} s")
    for name in ("toole", "bfcl", "livemcp"):
        texts = [query.text for query in halves(folder, name)[not tuning][:300]]
        for label, task, latest in (("", "", ""), (" with a task and a result", texts[0], " ".join(texts))):
            times_ms = []
            for text in texts:
                started = time.perf_counter()
                index.search(text, names, 10, task, latest)
                times_ms.append((time.perf_counter() - started) * 1000)
            cuts = statistics.quantiles(times_ms, n=20)
            print(f"{name} queries{label}: median {cuts[9]:.1f} ms, 95th percentile {cuts[18]:.1f} ms")


def main() -> None:
    parts = {part.__name__: part for part in (cold, learning, neglect, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; default all")
    parser.add_argument(
        "--tuning", action="store_true", help="use the half on which the settings were chosen"
    )
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        parts[name](arguments.data, arguments.tuning)


if __name__ == "__main__":
    main()
