"""The Evaluator actor's body. It checks and scores answers, and leaves every paid call to the loops."""

import asyncio
from collections.abc import Sequence

from tuppence.config.settings import Settings
from tuppence.features.review.scores import Ending, bundle_of, scores_of
from tuppence.features.review.store import KeepReview
from tuppence.features.verification.rules import examine
from tuppence.ledger.service import LedgerService
from tuppence.task.evidence.case import Case, Finding


class EvaluatorService:
    def __init__(self, settings: Settings, ledger: LedgerService) -> None:
        self._settings = settings
        self._ledger = ledger

    async def reload(self, settings: Settings) -> None:
        self._settings = settings

    async def examine(self, case: Case) -> list[Finding]:
        # In a thread, so that one caller's slow pattern holds up no other task.
        return await asyncio.to_thread(examine, case, self._settings.config.evaluator)

    async def review(self, case: Case, ending: Ending, flags: Sequence[str], keep_bundle: bool) -> None:
        config = self._settings.config.review
        scores = scores_of(case, ending, await self.examine(case))
        bundle = (
            await asyncio.to_thread(bundle_of, case, ending, flags, config.bundle_chars)
            if keep_bundle
            else None
        )
        await self._ledger.change(
            KeepReview(
                ending.task_id,
                ending.status,
                tuple(flags),
                scores,
                bundle,
                config.keep_reviews,
                config.keep_bundles,
            )
        )
