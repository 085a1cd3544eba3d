"""What review finds in a task that has ended."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from tuppence.core.messages import Json
from tuppence.core.views import Status

Score = Annotated[float, Field(ge=1, le=5)]


class Scores(BaseModel):
    """Each from 1, the worst, to 5."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    relevance: Score
    tool_efficiency: Score
    repetition: Score
    recovery: Score
    completeness: Score


class Review(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    task_id: str
    title: str
    status: Status
    at: datetime
    flags: list[str] = Field(description="Why the run is bad. Empty for one that was only sampled.")
    scores: Scores = Field(description="Worked out by rule.")
    model_scores: Scores | None = Field(description="A model's, where `review.daily_usd` paid for them.")
    has_bundle: bool
    bundle: Json | None = Field(default=None, description="Redacted. Given only with a single review.")


class Reviews(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    reviews: list[Review]
