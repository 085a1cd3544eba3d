"""Ridge regression whose time and memory are linear in the data, with its penalty and probabilities cross-validated."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from tuppence.core.requests import Strict
from tuppence.features.routing.classifier.arrays import Floats, Ints, Mask, Number, StoredFloats
from tuppence.features.routing.classifier.space import SparseRow

FOLDS = 5
PENALTIES = 2.0 ** np.arange(-2, 11)
ITERATIONS = 24


class Predictor(Strict):
    """One quantity that is predicted from a row, and the chance of the event that it measures."""

    weights: StoredFloats
    bias: Number
    slope: Annotated[Number, Field(ge=0)]
    offset: Number

    def predict(self, row: SparseRow) -> float:
        return row.dot(self.weights) + self.bias

    def chance(self, row: SparseRow) -> float:
        return float(_sigmoid(np.array(self.slope * self.predict(row) + self.offset)))


class Matrix:
    def __init__(self, rows: Iterable[SparseRow], width: int) -> None:
        columns, values, dense = zip(*((row.columns, row.values, row.dense) for row in rows), strict=True)
        self._lengths = np.array([len(row) for row in columns])
        self._columns = np.concatenate(columns)
        self._values = np.concatenate(values)
        self._dense = np.array(dense)
        self._sparse_width = width - self._dense.shape[1]

    def times(self, weights: Floats) -> Floats:
        products = weights.take(self._columns)
        products *= self._values
        result: Floats = self._dense @ weights[self._sparse_width :]
        filled = self._lengths > 0
        result[filled] += np.add.reduceat(products, (self._lengths.cumsum() - self._lengths)[filled])
        return result

    def transposed_times(self, by_row: Floats) -> Floats:
        products = by_row.repeat(self._lengths)
        products *= self._values
        sparse = np.bincount(self._columns, products, self._sparse_width)
        return np.concatenate([sparse, by_row @ self._dense])


@dataclass(frozen=True, slots=True)
class Fit:
    head: Predictor
    unseen: Floats
    """For each row, the prediction of a fit that had not seen it."""


def fit_head(matrix: Matrix, folds: Ints, target: Callable[[Mask], Floats], events: Mask) -> Fit:
    """`target` is told which rows it may learn from. The head's `chance` is that of `events`."""
    everything = np.ones(len(folds), bool)
    wanted = target(everything)
    unseen = np.zeros((len(PENALTIES), len(folds)))
    for fold in range(FOLDS):
        seen = folds != fold
        unseen[:, ~seen] = _solve(matrix, target(seen), seen)[1][:, ~seen]
    # One mean for all: a fold's own is low just where its unseen rows are high, which would spoil the ranking.
    unseen += wanted.mean()
    best = ((unseen - wanted) ** 2).mean(axis=1).argmin()
    weights = matrix.transposed_times(_solve(matrix, wanted, everything)[0][best])
    slope, offset = _platt_scaling(unseen[best], events)
    bias = float((wanted - matrix.times(weights)).mean())
    return Fit(Predictor(weights=weights, bias=bias, slope=slope, offset=offset), unseen[best])


def _solve(matrix: Matrix, target: Floats, seen: Mask) -> tuple[Floats, Floats]:
    """For each penalty, the dual coefficients and each row's distance from the mean.

    All penalties share one Krylov subspace, so trying them all costs no more than trying one.
    """
    basis, images = np.zeros((2, ITERATIONS, len(target)))
    centred = np.where(seen, target - target[seen].mean(), 0)
    direction = centred
    for step in range(ITERATIONS):
        for _ in range(2):  # Once leaves enough rounding error to matter.
            direction = direction - basis @ direction @ basis
        if (length := np.linalg.norm(direction)) < 1e-9:
            break
        basis[step] = direction / length
        image = matrix.times(matrix.transposed_times(basis[step]))
        images[step] = image - image[seen].mean()
        direction = images[step] * seen
    values, vectors = np.linalg.eigh(basis @ images.T)
    mixes = (basis @ centred @ vectors) / (values + PENALTIES[:, None]) @ vectors.T
    return mixes @ basis, mixes @ images


def _platt_scaling(scores: Floats, events: Mask) -> tuple[float, float]:
    """Platt scaling. Its softened labels keep a few examples from giving certainty."""
    hits, misses = events.sum(), (~events).sum()
    labels = np.where(events, (hits + 1) / (hits + 2), 1 / (misses + 2))
    base = float(np.log(labels.mean() / (1 - labels.mean())))
    if scores.std() < 1e-6:
        return 0.0, base
    design = np.stack([(scores - scores.mean()) / scores.std(), np.ones(len(scores))], axis=1)
    fitted = np.array([0.0, base])
    # Steps by a bound on the curvature are slower than Newton's, and never overshoot.
    step = 4 * np.linalg.pinv(design)
    for _ in range(500):
        fitted += step @ (labels - _sigmoid(design @ fitted))
    slope = float(fitted[0] / scores.std())
    return (slope, float(fitted[1] - slope * scores.mean())) if slope > 0 else (0.0, base)


def _sigmoid(logits: Floats) -> Floats:
    chances: Floats = (1 + np.tanh(logits / 2)) / 2
    return chances
