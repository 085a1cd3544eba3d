"""The Compressor service, which writes snapshots outside the loop's process."""

from tuppence.config.settings import Settings
from tuppence.features.compaction.snapshot import SnapshotInput, SnapshotText, write


class CompressorService:
    """Reading every dropped step takes time, which a loop's other tasks should not wait for."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    async def reload(self, settings: Settings) -> None:
        self._settings = settings

    async def compress(self, source: SnapshotInput) -> SnapshotText:
        return write(source, self._settings.config.compaction)
