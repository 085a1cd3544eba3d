"""The trained router on recorded outcomes, by five-fold cross-validation, and the starter on recorded requests.

Usage: python benchmarks/routing.py DATA
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from tuppence.config.home import Home
from tuppence.config.loader import packaged
from tuppence.config.resolver import load_settings
from tuppence.features.routing.classifier.classifier import Classifier
from tuppence.features.routing.classifier.metrics import apgr, apgr_noise, calibration_error
from tuppence.features.routing.classifier.model import home_model, save_model
from tuppence.features.routing.classifier.records import OutcomeRow, read_rows
from tuppence.features.routing.classifier.starter import Starter
from tuppence.features.routing.classifier.trainer import train

FOLDS = 5
ROUTELLM = ("Mixtral-8x7B-Instruct-v0.1", "gpt-4-1106-preview")
SETS = {
    "routing_mmlu.jsonl.gz": ROUTELLM,
    "routing_gsm8k.jsonl": ROUTELLM,
    "routing_zeroeval.jsonl.gz": ("Meta-Llama-3.1-8B-Instruct", "gpt-4o-2024-08-06"),
}
REQUESTS = (
    "local_banking77.jsonl",
    "tools_toole_queries.jsonl.gz",
    "tools_bfcl_queries.jsonl",
    "tools_livemcp_queries.jsonl",
)


class Request(BaseModel):
    prompt: str = ""
    query: str = ""


def splits(rows):
    """The rows to learn from, and the places of the others."""
    folds = np.random.default_rng(0).permutation(len(rows)) % FOLDS
    for fold in range(FOLDS):
        yield [row for row, at in zip(rows, folds, strict=True) if at != fold], np.flatnonzero(folds == fold)


def trained(path, weak, strong, home):
    rows = [row for _, row in read_rows(path, OutcomeRow)]
    gains = np.array([row.results[strong].score - row.results[weak].score for row in rows])
    (config := home.path / "config.yaml").write_text("classifier: {starter: false}")
    scores, seconds, guesses = np.zeros(len(rows)), [], []
    for seen, unseen in splits(rows):
        model = train(seen, weak, strong).model
        save_model(model, home_model(home))
        classifier = Classifier(load_settings(home, config, {}))
        for at in unseen:
            scores[at] = model.score(model.read(rows[at].prompt))
            start = time.perf_counter()
            guess = classifier.classify(rows[at].prompt)
            seconds.append(time.perf_counter() - start)
            if guess:
                guesses.append((guess.confidence, (guess.tier == "frontier") == (gains[at] > 0)))
    confidence, right = map(np.array, zip(*guesses, strict=True))
    by_length = apgr(np.array([len(row.prompt) for row in rows]), gains)
    print(
        f"{path.name}: {len(rows)} rows; APGR {apgr(scores, gains):.3f} ± {apgr_noise(gains):.3f}"
        f" (by length {by_length:.3f}); calibration error {calibration_error(confidence, right):.3f};"
        f" {(confidence > 0.85).sum()} above 0.85, of which {right[confidence > 0.85].mean():.0%}"
        f" right; abstains on {1 - len(guesses) / len(rows):.1%};"
        f" {np.median(seconds) * 1e3:.2f} ms a decision, 99th percentile {np.quantile(seconds, 0.99) * 1e3:.2f}"
    )


def starter(data, home):
    examples = [(label, prompt) for label, prompts in packaged("requests").items() for prompt in prompts]
    judged = []
    for seen, unseen in splits(examples):
        start = time.perf_counter()
        fitted = Starter(
            {label: [p for other, p in seen if other == label] for label in packaged("requests")}
        )
        fit_s = time.perf_counter() - start
        for label, prompt in (examples[at] for at in unseen):
            if chances := fitted.chances(prompt):
                judged.append(
                    (max(chances.easy, 1 - chances.easy), (chances.easy > 0.5) == (label == "easy"))
                )
    confidence, right = map(np.array, zip(*judged, strict=True))
    print(
        f"starter, easy or not, on its own {len(examples)} examples: {right.mean():.0%} right;"
        f" calibration error {calibration_error(confidence, right):.3f}; fitted in {fit_s:.2f} s"
    )
    classifier = Classifier(load_settings(home, None, {}))
    for name in REQUESTS:
        guesses = [classifier.classify(row.prompt or row.query) for _, row in read_rows(data / name, Request)]
        tiers = Counter(guess.tier if guess else "silent" for guess in guesses)
        shares = ", ".join(f"{tier} {number / len(guesses):.2%}" for tier, number in tiers.most_common())
        print(f"{name}: {len(guesses)} requests; {shares}")


def main(data):
    with tempfile.TemporaryDirectory() as folder:
        starter(data, Home(Path(folder)))
        for name, models in SETS.items():
            trained(data / name, *models, Home(Path(folder)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
