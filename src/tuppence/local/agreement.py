"""Compares candidate answers and finds the majority among them."""

import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal

from tuppence.checks.json_schema import hashable
from tuppence.checks.parser import fold, read_json
from tuppence.core.checks import LabelsCheck, SchemaCheck
from tuppence.local.job import Job

_NUMBER = re.compile(r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?")


def vote_of(text: str, job: Job) -> object | None:
    """What a candidate that passed its checks is compared by, or None when it cannot be."""
    recipe = job.recipe
    if recipe.agreement == "off":
        return None
    if job.output_schema is not None or any(isinstance(check, SchemaCheck) for check in job.checks):
        try:
            return (hashable(read_json(text)[1]),)
        except (ValueError, RecursionError):
            return None
    if any(isinstance(check, LabelsCheck) for check in job.checks):
        return text
    if recipe.agreement == "number":
        return last_number(text)
    return fold(text) if len(text) <= recipe.short_answer_chars else None


def last_number(text: str) -> Decimal | None:
    numbers = _NUMBER.findall(text)
    return Decimal(numbers[-1].replace(",", "")) if numbers else None


def majority(votes: Iterable[object | None], voters: int) -> object | None:
    """The vote of more than half of the voters, and of at least two."""
    counts = Counter(vote for vote in votes if vote is not None)
    return next((vote for vote, n in counts.items() if n >= 2 and n > voters / 2), None)
