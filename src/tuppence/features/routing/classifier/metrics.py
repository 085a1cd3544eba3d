"""Measures a router: the quality of its ranking (APGR), and the calibration of its confidence."""

import numpy as np

from tuppence.features.routing.classifier.arrays import Floats, Mask


def apgr(scores: Floats, gains: Floats) -> float:
    """The share of the gap between two models that is recovered, averaged over all shares of strong calls.

    `gains` are the strong model's scores less the weak one's. Random routing gets 0.5, and so do tied scores.
    """
    _, group, sizes = np.unique(scores, return_inverse=True, return_counts=True)
    share_below = (sizes.cumsum() - sizes / 2)[group] / len(scores)
    return float(share_below @ gains / gains.sum())


def apgr_noise(gains: Floats) -> float:
    """The standard deviation of the APGR of random routers on these rows."""
    return float(gains.std() / np.sqrt(12 * len(gains)) / gains.mean())


def calibration_error(confidences: Floats, right: Mask, bins: int = 10) -> float:
    """The mean distance between confidence and accuracy, over bins of equal size."""
    parts = np.array_split(np.argsort(confidences, kind="stable"), bins)
    return float(sum(abs(confidences[part].sum() - right[part].sum()) for part in parts) / len(right))
