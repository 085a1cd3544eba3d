"""The report on shadow mode, as the API gives it."""

from datetime import datetime

from tuppence.core.views import Dollars, Status, View

MAX_REPORT_DAYS = 366


class Difference(View):
    task_id: str
    at: datetime
    policy: str
    reason: str
    status: Status
    spent_usd: Dollars
    change_usd: Dollars | None
    """What applying it would have added to the task's cost. A saving is negative, and None is not known."""
    basis: str


class ShadowedPolicy(View):
    policy: str
    decisions: int
    tasks: int
    done_tasks_stopped: int
    """Tasks that went on to finish, and which it would have ended."""
    priced_tasks: int
    change_usd: Dollars


class ShadowReport(View):
    days: int
    tasks: int
    policies: list[ShadowedPolicy]
    differences: list[Difference]
    """The latest."""
    truncated: bool
    """There were too many to read, so the sums cover only the latest."""
