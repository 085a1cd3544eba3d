"""Fitting a router to recorded outcomes."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tuppence.core.errors import InvalidRequest, TooLarge, suggest
from tuppence.core.text import count
from tuppence.features.routing.classifier.arrays import Floats, Ints, Mask
from tuppence.features.routing.classifier.features import Features, features_of
from tuppence.features.routing.classifier.metrics import apgr, apgr_noise
from tuppence.features.routing.classifier.model import CHARS_PER_TOKEN, RouterModel
from tuppence.features.routing.classifier.records import OutcomeRow
from tuppence.features.routing.classifier.ridge import FOLDS, Fit, Matrix, fit_head
from tuppence.features.routing.classifier.space import Space, fit_space

MAX_ROWS = 100_000
MAX_CHOICES = 20
MAX_RECORDED_MODELS = 200
MIN_PEERS = 4
_PEER_PENALTY = 10


@dataclass(frozen=True, slots=True)
class Training:
    model: RouterModel
    rows: int
    skipped: int
    """For want of a score from one of the models."""
    mean_scores: dict[str, float]
    apgr: float | None
    """Cross-validated. None where the strong model is no better, so that there is no gap to recover."""
    beats_chance: bool


@dataclass(frozen=True, slots=True)
class _Table:
    examples: list[Features]
    scores: dict[str, Floats]
    """Of every recorded model, with its mean where it has none."""
    output_tokens: dict[str, float]
    skipped: int


def train(rows: Iterable[OutcomeRow], weak: str, strong: str, also: Sequence[str] = ()) -> Training:
    names = [weak, *also, strong]
    if len(set(names)) < len(names) or len(names) > MAX_CHOICES:
        raise InvalidRequest(f"name different models, and at most {MAX_CHOICES}")
    table = _tabulate(rows, names)
    folds = folds_of(table.examples)
    space = fit_space(table.examples, min_prompts=2, by_shape=True)
    peers = [scores for name, scores in table.scores.items() if name not in names]
    ease = _fit_ease(peers, table.examples, space, folds)
    vectors = (
        space.row(example, [fit.unseen[at] for fit in ease]) for at, example in enumerate(table.examples)
    )
    matrix = Matrix(vectors, space.width)
    fits = {}
    for name in names[:-1]:
        gains = table.scores[strong] - table.scores[name]
        fits[name] = fit_head(matrix, folds, partial(_denoised, gains, peers), gains > 0)
    model = RouterModel(
        format="tuppence-router-1",
        weak=weak,
        strong=strong,
        output_tokens=table.output_tokens,
        space=space,
        ease=[fit.head for fit in ease],
        heads={name: fit.head for name, fit in fits.items()},
    )
    gains = table.scores[strong] - table.scores[weak]
    found = apgr(fits[weak].unseen, gains) if gains.mean() > 1e-9 else None
    means = {name: float(table.scores[name].mean()) for name in names}
    beats_chance = found is not None and found > 0.5 + max(2 * apgr_noise(gains), 1e-6)
    return Training(model, len(gains), table.skipped, means, found, beats_chance)


def folds_of(examples: Sequence[Features]) -> Ints:
    """Copies of a prompt share a fold, or each would be predicted from the others."""
    digests = np.array([zlib.crc32(example.terms.tobytes()) for example in examples], np.int64)
    prompts, which = np.unique(digests, return_inverse=True)
    if len(prompts) < FOLDS:
        found = count(len(prompts), "different prompt")
        raise InvalidRequest(f"found {found} with a score for each model; training needs at least {FOLDS}")
    return which % FOLDS


def _fit_ease(peers: Sequence[Floats], examples: Sequence[Features], space: Space, folds: Ints) -> list[Fit]:
    """How well the weaker and the stronger half of the other models do on a prompt.

    The gain is greatest at middling difficulty, which no line through the terms can express. So the
    difficulty is predicted first, and the gain is free to bend over it. It comes from other models alone:
    a hint fitted to the pair's own scores gives them away, and the router then learns to read them back.
    """
    if len(peers) < MIN_PEERS:
        return []
    matrix = Matrix(map(space.row, examples), space.width)

    def fit(scores: Sequence[Floats]) -> Fit:
        ease = np.mean(scores, axis=0)
        return fit_head(matrix, folds, lambda _: ease, ease > 0.5)

    ranked = sorted(peers, key=np.ndarray.mean)
    return [fit(ranked[: len(ranked) // 2]), fit(ranked[len(ranked) // 2 :])]


def _denoised(gains: Floats, peers: Sequence[Floats], seen: Mask) -> Floats:
    """One answer is right or wrong partly by luck. Half of the target is what other models' results foretell."""
    if not peers:
        return gains
    results = np.stack(peers, axis=1)
    design = np.column_stack([results, 3 * results.mean(axis=1) ** 2])
    design -= design[seen].mean(axis=0)
    known = design[seen]
    weights = np.linalg.solve(known.T @ known + _PEER_PENALTY * np.eye(known.shape[1]), known.T @ gains[seen])
    denoised: Floats = (gains + gains[seen].mean() + design @ weights) / 2
    return denoised


def _tabulate(rows: Iterable[OutcomeRow], names: Sequence[str]) -> _Table:
    examples: list[Features] = []
    kept: list[dict[str, float]] = []
    lengths: dict[str, list[float]] = {name: [] for name in names}
    recorded: set[str] = set()
    total = 0
    for total, row in enumerate(rows, 1):
        results = {name: result for name, result in row.results.items() if result}
        scores = {name: result.score for name, result in results.items() if result.score is not None}
        recorded |= scores.keys()
        if total > MAX_ROWS or len(recorded) > MAX_RECORDED_MODELS:
            raise TooLarge(f"training takes at most {MAX_ROWS:,} rows and {MAX_RECORDED_MODELS} models")
        if not scores.keys() >= set(names):
            continue
        examples.append(features_of(row.prompt))
        kept.append(scores)
        for name in names:
            if tokens := results[name].output_tokens or (results[name].output_chars or 0) / CHARS_PER_TOKEN:
                lengths[name].append(tokens)
    if not recorded:
        raise InvalidRequest("there are no outcomes to train on")
    if (missing := next((name for name in names if name not in recorded), None)) is not None:
        raise InvalidRequest(f"no row has a score for {missing!r}; {suggest(missing, recorded)}")
    columns = {name: np.array([row.get(name, np.nan) for row in kept]) for name in sorted(set().union(*kept))}
    means = {name: float(np.mean(tokens)) for name, tokens in lengths.items() if tokens}
    filled = {name: np.nan_to_num(column, nan=np.nanmean(column)) for name, column in columns.items()}
    return _Table(examples, filled, means, total - len(kept))
