"""The RetrySemaphore actor."""

from tuppence.config.settings import Settings
from tuppence.gateway import retry_semaphore


class RetrySemaphore(retry_semaphore.RetrySemaphoreService):
    """Limits concurrent retries, and holds the shared back-off. Any call may be repeated.

    It stores nothing, since all that it knows is stale within seconds. After a crash those who were waiting ask
    again, and the next refusal closes a provider's gate again.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings.config.retries)
