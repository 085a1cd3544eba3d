"""The Evaluator actor."""

from tuppence.actors.remote import LEDGER, remote
from tuppence.agent import evaluator
from tuppence.config.settings import Settings
from tuppence.ledger.service import LedgerService


class Evaluator(evaluator.EvaluatorService):
    """It keeps no state, so any call may be repeated."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, remote(LedgerService, LEDGER))
