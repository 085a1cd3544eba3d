"""The router service: plans and routes tasks by the rules, the classifier and past outcomes."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from tuppence.checks.custom import load_checks, require_known
from tuppence.config.candidate import CANDIDATE, candidate_settings
from tuppence.config.loader import is_packaged
from tuppence.config.settings import Settings
from tuppence.core.checks import PythonCheck
from tuppence.core.journal.events import Planned, Routed
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.history.demand import past_demand
from tuppence.features.routing.history.outcomes import records
from tuppence.features.routing.history.rungs import past_climbs
from tuppence.features.routing.history.trials import calendar_of
from tuppence.features.routing.history.values import Evidence
from tuppence.features.routing.pacing import later_demand
from tuppence.features.routing.plan import plan_task
from tuppence.features.routing.request import RouteRequest
from tuppence.features.routing.route import differing, route
from tuppence.local.config import preset_checks
from tuppence.store.database import open_for_reading
from tuppence.tools.skills import load_skills


class RouterService:
    """It only reads, so a quote may ask it anything. What it learns is written by the loops."""

    def __init__(self, settings: Settings, clock: Callable[[], float] = time.time) -> None:
        self._clock = clock
        self._adopt(settings)

    async def reload(self, settings: Settings) -> None:
        self._adopt(settings)

    async def plan(self, request: TaskRequest) -> Planned:
        live, candidate, refine = self._live, self._candidate, self._settings.config.refine
        has_skills = bool(load_skills(self._settings)[0])
        plan = await live.plan(request, has_skills)
        checks = (*request.checks, *preset_checks(refine, request.preset, plan.kind))
        require_known(checks, self._checks)
        if any(isinstance(check, PythonCheck) and self._checks[check.name].is_evidence for check in checks):
            plan = replace(plan, has_evidence=True)
        if candidate is None:
            return plan
        other = await candidate.plan(request, has_skills)
        return replace(plan, candidate=(other.kind, other.signs))

    async def route(self, request: RouteRequest) -> Routed:
        routed = self._live.route(request, self._db, self._clock())
        if request.seed is None or self._candidate is None or request.plan.candidate is None:
            return routed
        kind, signs = request.plan.candidate
        as_candidate = replace(request, plan=replace(request.plan, kind=kind, signs=signs), seed=None)
        other = self._candidate.route(as_candidate, self._db, self._clock())
        return replace(routed, proposals=(*differing(CANDIDATE, other, routed), *routed.proposals))

    @cached_property
    def _db(self) -> sqlite3.Connection:
        """Opened late, since in a new home the ledger makes the database while this is starting."""
        return open_for_reading(self._settings.home.database)

    def _adopt(self, settings: Settings) -> None:
        """All of the new settings, or none if they cannot be used."""
        checks, candidate = (
            load_checks(settings.config.refine.python, settings.worker),
            candidate_settings(settings),
        )
        self._live, self._candidate = _Rules(settings), _Rules(candidate) if candidate else None
        self._settings, self._checks = settings, checks


class _Rules:
    """One config's decisions: the real one's, or the candidate's."""

    def __init__(self, settings: Settings) -> None:
        # Here, since every process that holds a handle to the router imports this file, and needs no NumPy.
        from tuppence.features.routing.classifier.classifier import Classifier

        self._settings = settings
        self._classifier = None if settings.config.mode("classifier") == "off" else Classifier(settings)
        self._classifying = asyncio.Lock()
        self._demand: tuple[float, list[dict[int, int]]] = (0, [])
        """The start of today, and the days before it, which need be read only once."""

    async def plan(self, request: TaskRequest, has_skills: bool) -> Planned:
        plan = plan_task(request, self._settings.config, has_skills)
        config = self._settings.config
        is_open = plan.kind == "general" or (
            plan.kind_guessed
            and not config.kinds[plan.kind].text
            and is_packaged(config, plan.kind, "default_tier", "keywords")
        )
        if self._classifier is None or not is_open or request.kind or request.tier:
            return plan
        async with self._classifying:
            guess = await asyncio.to_thread(self._classifier.classify, request.prompt)
        if guess is None:
            return plan
        signs = replace(
            plan.signs, guessed_tier=guess.tier, confidence=guess.confidence, guess_reason=guess.reason
        )
        return replace(plan, signs=signs)

    def route(self, request: RouteRequest, db: sqlite3.Connection, now: float) -> Routed:
        settings, plan, learning = self._settings, request.plan, self._settings.config.router.learning
        known = records(db, plan.kind, settings.models, learning, now)
        climbs = past_climbs(db, plan.kind, learning, now) if plan.has_evidence else ()
        return route(request, settings, Evidence(known, self._later_nanousd(db, now), climbs))

    def _later_nanousd(self, db: sqlite3.Connection, now: float) -> int:
        config, calendar = self._settings.config, calendar_of(db)
        today = calendar.this_day(now).timestamp()
        if self._demand[0] != today:
            self._demand = today, past_demand(db, calendar, now, config.router.pacing.days)
        return later_demand(self._demand[1], now - today, config)
