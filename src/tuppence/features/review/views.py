"""Reviews as the API gives them."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from tuppence.core.messages import Json
from tuppence.core.views import Status, View

Score = Annotated[float, Field(ge=1, le=5)]


class Scores(View):
    """Each from 1, the worst, to 5."""

    relevance: Score
    tool_efficiency: Score
    repetition: Score
    recovery: Score
    completeness: Score


class Review(View):
    task_id: str
    title: str
    status: Status
    at: datetime
    flags: list[str] = Field(description="Why the run is bad. Empty for one that was only sampled.")
    scores: Scores = Field(description="Worked out by rule.")
    model_scores: Scores | None = Field(description="A model's, where `review.daily_usd` paid for them.")
    has_bundle: bool
    bundle: Json | None = Field(default=None, description="Redacted. Given only with a single review.")


class Reviews(View):
    reviews: list[Review]
