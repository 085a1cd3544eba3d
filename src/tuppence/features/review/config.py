"""The config of review."""

from decimal import Decimal

from tuppence.config.values import Amount, Count, Positive, Share, TierName
from tuppence.core.requests import Strict


class ReviewConfig(Strict):
    sample: Share = 0.1
    """The share of good runs that are reviewed; every bad one is."""
    repeats: Positive = 3
    """The same call with the same result this often is flagged."""
    failure_run: Positive = 3
    """This many failed calls in a row are flagged."""
    keep_reviews: Positive = 2000
    """How many of the latest reviews are kept."""
    keep_bundles: Count = 100
    """How many flagged runs keep their bundle."""
    bundle_chars: Positive = 40_000
    """The most that one diagnostic bundle holds."""
    daily_usd: Amount = Decimal("0")
    """The most that reviews by a model may cost in a day, within the cap; 0 asks no model."""
    each_usd: Amount = Decimal("0.01")
    """The most that one review by a model may cost."""
    tier: TierName = "budget"
    """The tier of the model that reviews."""
