"""The Breakers actor."""

from tuppence.actors.remote import LEDGER, remote
from tuppence.agent.ports import LoopPort
from tuppence.config.settings import Settings
from tuppence.gateway import breakers
from tuppence.ledger.service import LedgerService
from tuppence.service.config import loop_name


class Breakers(breakers.BreakersService):
    """Breakers and degradation levels. Each change is stored before it is acknowledged; any call may be repeated."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.config, remote(LedgerService, LEDGER), remote(LoopPort, loop_name(0)))

    async def reload(self, settings: Settings) -> None:
        self._config = settings.config
