"""The doctor's checks on the card, on vLLM, and on whether the model fits."""

from collections.abc import Iterator
from pathlib import Path

from tuppence.config.gpu.cards import INSTALL_EXTRA, has_vllm, local_cards
from tuppence.config.gpu.config import VLLM
from tuppence.config.gpu.memory_plan import Sizing, size_for_this_machine
from tuppence.config.loader import packaged
from tuppence.config.schema import Config
from tuppence.doctor.findings import Diagnosis


def gpu(config: Config, path: Path | None) -> Iterator[Diagnosis]:
    cards = local_cards()
    if cards:
        yield Diagnosis("gpu", "ok", ", ".join(f"{card.name} ({card.memory_gib:.0f} GiB)" for card in cards))
    else:
        fix = "if there is a card, install NVIDIA's driver; to use another box's, see docs/cluster.md"
        yield Diagnosis("gpu", "note", "nvidia-smi shows no card on this machine", fix)
        if not (has_vllm() or config.vllm.card_gb or config.vllm.model):
            return
    if not any(VLLM in names for names in config.tiers.values()):
        yield Diagnosis("vllm", "note", "no tier lists it, so no GPU is used", f"add `{VLLM}` to tiers.local")
        return
    sizing = None
    try:
        sizing = size_for_this_machine(config.vllm, path.parent if path else Path.cwd())
        limits = (
            f"{sizing.model}: a context of {sizing.context_tokens:,} tokens, {sizing.max_sequences} sequences"
        )
        fit = Diagnosis("model", "ok", f"{limits}; calculated: {sizing.memory}" if sizing.memory else limits)
    except ValueError as error:
        fit = Diagnosis("model", "problem" if has_vllm() or config.vllm.model else "note", str(error))
    if has_vllm():
        yield Diagnosis("vllm", "ok", "installed")
    else:
        yield Diagnosis("vllm", "note", f"not installed; {_downloads(sizing)}", INSTALL_EXTRA)
    yield fit


def _downloads(sizing: Sizing | None) -> str:
    packages = f"it downloads about {packaged('gpus')['extra_download_gb']} GB of packages"
    if sizing is None or sizing.memory is None:
        return packages
    return f"{packages}, and then {sizing.memory.weights_bytes / 1e9:.1f} GB for {sizing.model}"
