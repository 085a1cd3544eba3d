"""The config of review."""

from tuppence.config.values import Amount, Count, Positive, Share, TierName
from tuppence.core.requests import Strict


class ReviewConfig(Strict):
    sample: Share
    repeats: Positive
    failure_run: Positive
    keep_reviews: Positive
    keep_bundles: Count
    bundle_chars: Positive
    daily_usd: Amount
    each_usd: Amount
    tier: TierName
