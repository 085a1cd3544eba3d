"""The sections on outages and approvals. Defaults and their meanings are in configs/safety.yaml."""

from tuppence.config.values import Count, Positive, Seconds
from tuppence.core.requests import Strict


class RetriesConfig(Strict):
    model: Count
    read_tool: Count
    write_tool: Count
    base_s: Seconds
    max_s: Seconds
    max_in_flight: Positive
    max_waiting: Positive
    max_wait_s: Seconds
    backup_wait_s: Seconds
    lease_s: Seconds


class DeferralConfig(Strict):
    first_s: Seconds
    max_s: Seconds
    deadline_s: Seconds
    max_parts: Positive


class BreakersConfig(Strict):
    failures: Positive
    open_s: Seconds
    health_every_s: Seconds
