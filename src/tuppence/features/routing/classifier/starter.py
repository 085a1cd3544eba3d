"""The classifier that works before anything is trained. It is fitted at start to configs/requests.yaml."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from tuppence.config.loader import packaged
from tuppence.features.routing.classifier.arrays import Mask
from tuppence.features.routing.classifier.features import Features, features_of
from tuppence.features.routing.classifier.ridge import Matrix, Predictor, fit_head
from tuppence.features.routing.classifier.space import fit_space
from tuppence.features.routing.classifier.trainer import folds_of

INSTRUCTION_CHARS = 300


@dataclass(frozen=True, slots=True)
class Probabilities:
    easy: float
    hard: float


class Starter:
    def __init__(self, requests: Mapping[str, Sequence[str]]) -> None:
        """`requests` are by label: easy, standard and hard."""
        labels = np.array([label for label, prompts in requests.items() for _ in prompts])
        examples = [_read(prompt) for prompts in requests.values() for prompt in prompts]
        # Not by shape: the length of a written example says nothing of real requests, where long is often easy.
        self._space = fit_space(examples, min_prompts=1, by_shape=False)
        matrix, folds = Matrix(map(self._space.row, examples), self._space.width), folds_of(examples)

        def fit(events: Mask) -> Predictor:
            return fit_head(matrix, folds, lambda _: events.astype(np.float64), events).head

        self._easy, self._hard = fit(labels == "easy"), fit(labels == "hard")

    def chances(self, prompt: str) -> Probabilities | None:
        row = self._space.row(_read(prompt))
        if row.familiarity <= self._space.min_familiarity:
            return None
        easy = self._easy.chance(row)
        return Probabilities(easy, min(self._hard.chance(row), 1 - easy))


@cache
def packaged_starter() -> Starter:
    return Starter(packaged("requests"))


def _read(prompt: str) -> Features:
    """Only the opening, since what follows is usually pasted material, whose subject would mislead."""
    return features_of(prompt.lstrip()[:INSTRUCTION_CHARS].replace("\r\n", "\n").split("\n\n")[0])
