"""The Compressor actor."""

from tuppence.features.compaction import compressor


class Compressor(compressor.CompressorService):
    """It keeps no state, so any call may be repeated."""
