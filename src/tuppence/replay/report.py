"""A replay's report. It prices input alone, since a replay cannot change the replies."""

from decimal import Decimal

from pydantic import BaseModel

CAVEAT = "A replay cannot show task success: a model that is sent less may reply otherwise."
STAGES = {
    "no_cache": "As recorded, with no cache",
    "tail_cache": "As recorded, perfect tail caching",
    "our_prompt": "+ our rules and tools; deferred tools",
    "shared_prefix": "+ one prefix for all tasks",
    "large_results": "+ large results by their ends",
    "duplicate_read": "+ receipts for repeats",
    "compaction": "+ compaction",
}
BASELINE = "tail_cache"


class ReplayStage(BaseModel):
    name: str
    label: str
    usd: Decimal
    ratio: float
    """`usd` divided by the baseline's."""


class RunReport(BaseModel):
    id: str
    steps: int
    baseline_usd: Decimal
    usd: Decimal
    ratio: float
    compactions: int
    searches: int
    """Steps added to look up a deferred tool."""
    calls: int
    calls_out_of_view: int
    facts: int
    facts_lost: list[str]
    stopped_after: int | None
    stop_reason: str | None
    stop_saves_usd: Decimal
    """Never counted in a ratio."""


class ReplayReport(BaseModel):
    prices: str
    stages: list[ReplayStage]
    ratio: float
    out_of_view_share: float
    runs: list[RunReport]
    problems: list[str]
    caveat: str = CAVEAT

    def total(self, field: str) -> int:
        return sum(getattr(run, field) for run in self.runs)

    @property
    def worst(self) -> RunReport:
        return max(self.runs, key=lambda run: run.ratio)
