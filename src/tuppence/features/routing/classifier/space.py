"""Turns features into a vector: TF-IDF of the terms, the shape, and random Fourier features of the shape."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from tuppence.core.requests import Strict
from tuppence.features.routing.classifier.arrays import Floats, Ints, StoredFloats, StoredHashes
from tuppence.features.routing.classifier.features import SHAPE_WIDTH, Features

MAX_TERMS = 60_000
WAVES = 512
"""Random Fourier features, by which a linear fit can bend as one with a Gaussian kernel would."""
HINTS = 2
"""What an earlier fit says of a prompt. The waves run over these too."""
_WAVE_INPUTS = SHAPE_WIDTH + HINTS
_HINT_SCALE = 3.5
"""Pass rates then vary about as much as the whole shape does."""
MAX_DEVIATIONS = 4
UNFAMILIAR_SHARE = 0.02
"""A prompt is strange if it is less familiar than all but this share of those that were learned from."""


@dataclass(frozen=True, slots=True)
class SparseRow:
    """A vector whose first part is sparse."""

    columns: Ints
    values: Floats
    dense: Floats
    familiarity: float
    """The share of the prompt's terms that are known."""

    def dot(self, weights: Floats) -> float:
        tail = weights[len(weights) - len(self.dense) :]
        return float(weights[self.columns] @ self.values + tail @ self.dense)


class Space(Strict):
    terms: StoredHashes
    idf: StoredFloats
    shape_mean: StoredFloats
    shape_scale: StoredFloats
    waves: StoredFloats
    """For each phase, a number for each part of the shape and for each hint."""
    phases: StoredFloats
    min_familiarity: Annotated[float, Field(ge=0, le=1)]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (
            len(self.terms) == len(self.idf) > 0
            and (np.diff(self.terms) > 0).all()
            and (self.idf >= 1).all()
            and len(self.shape_mean) == len(self.shape_scale) == SHAPE_WIDTH
            and len(self.waves) == len(self.phases) * _WAVE_INPUTS
        ):
            raise ValueError("its parts do not fit together")
        return self

    @property
    def width(self) -> int:
        return len(self.terms) + SHAPE_WIDTH + len(self.phases)

    def row(self, features: Features, hints: Sequence[float] = ()) -> SparseRow:
        places = np.searchsorted(self.terms, features.terms).clip(max=len(self.terms) - 1)
        known = self.terms[places] == features.terms
        # Unknown terms count towards the length, so that a few chance matches in a strange prompt weigh little.
        values = (1 + np.log(features.counts)) * np.where(known, self.idf[places], self.idf.max())
        # Words and runs of characters get half of the length each, though there are more runs.
        family = features.terms & 1
        values /= np.sqrt(2 * np.bincount(family, values**2))[family]
        shape = ((features.shape - self.shape_mean) * self.shape_scale).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
        shape /= np.sqrt(SHAPE_WIDTH)
        inputs = np.zeros(_WAVE_INPUTS)
        inputs[: SHAPE_WIDTH + len(hints)] = np.concatenate([shape, np.multiply(hints, _HINT_SCALE)])
        waves = np.cos(self.waves.reshape(-1, _WAVE_INPUTS) @ inputs + self.phases) * 2 / np.sqrt(WAVES)
        familiarity = known.sum() / max(len(known), 1)
        return SparseRow(places[known], values[known], np.concatenate([shape, waves]), familiarity)


def fit_space(examples: Sequence[Features], *, min_prompts: int, by_shape: bool) -> Space:
    """A term is kept if `min_prompts` prompts have it."""
    terms, prompts = np.unique(np.concatenate([example.terms for example in examples]), return_counts=True)
    enough = min(min_prompts, prompts.max())
    kept = np.sort(np.argsort(-prompts, kind="stable")[: min((prompts >= enough).sum(), MAX_TERMS)])
    # Each prompt's familiarity as if it were new, so without its own part in the counts.
    known_to_others = np.zeros(len(terms), bool)
    known_to_others[kept] = prompts[kept] > enough
    familiarity = [known_to_others[np.searchsorted(terms, example.terms)].mean() for example in examples]
    shapes = np.array([example.shape for example in examples])
    spread = shapes.std(axis=0)
    random, waves = np.random.default_rng(0), WAVES if by_shape else 0
    return Space(
        terms=terms[kept],
        idf=1 + np.log((1 + len(examples)) / (1 + prompts[kept])),
        shape_mean=shapes.mean(axis=0),
        shape_scale=np.divide(by_shape, spread, out=np.zeros(SHAPE_WIDTH), where=spread > 1e-6),
        waves=random.normal(0, 1, waves * _WAVE_INPUTS),
        phases=random.uniform(0, 2 * np.pi, waves),
        min_familiarity=float(np.quantile(familiarity, UNFAMILIAR_SHARE)),
    )
