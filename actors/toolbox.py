"""The Toolbox actor."""

from tuppence.actors.environment import restore_user_home
from tuppence.actors.remote import LEDGER, remote
from tuppence.config.settings import Settings
from tuppence.ledger.service import LedgerService
from tuppence.toolbox import service


class Toolbox(service.ToolboxService):
    """Holds the MCP connections and the search index. After a crash it connects again.

    Any call but `call` may be repeated.
    """

    def __init__(self, settings: Settings) -> None:
        restore_user_home()
        super().__init__(settings, remote(LedgerService, LEDGER))
