"""The doctor's checks on the card, on vLLM, and on whether the model fits."""

from collections.abc import Iterator
from pathlib import Path

from tuppence.config.gpu.cards import INSTALL_EXTRA, has_vllm, local_cards
from tuppence.config.gpu.config import VLLM
from tuppence.config.gpu.memory_plan import Sizing, size_for_this_machine
from tuppence.config.gpu.requirements import unmet_requirements
from tuppence.config.loader import packaged
from tuppence.config.schema import Config
from tuppence.doctor.findings import Diagnosis, State
from tuppence.doctor.weights import download


def gpu(config: Config, path: Path | None, is_asked_for: bool = False) -> Iterator[Diagnosis]:
    """The default tiers list vLLM too, so what it lacks is a problem only where the config asks for it."""
    cards, engine = local_cards(), config.vllm
    is_listed = any(VLLM in names for names in (*config.tiers.values(), config.roles.named()))
    is_needed = is_listed and is_asked_for and not engine.server_class
    needs_card = is_needed and engine.device == "gpu"
    if cards:
        yield Diagnosis("gpu", "ok", ", ".join(f"{card.name} ({card.memory_gib:.0f} GiB)" for card in cards))
    else:
        fix = (
            "install NVIDIA's driver if there is a card; for another box's, set vllm.card_gb (docs/local.md)"
        )
        state: State = "problem" if needs_card and not engine.card_gb else "note"
        yield Diagnosis("gpu", state, "nvidia-smi shows no card on this machine", fix)
        if not (has_vllm() or is_asked_for):
            return
    if not is_listed:
        yield Diagnosis("vllm", "note", "no tier lists it, so no GPU is used", f"add `{VLLM}` to tiers.local")
        return
    stated_gib = (engine.card_gb or 0) * packaged("gpus")["reported_share"]
    if needs_card and any(card.memory_gib < stated_gib for card in cards):
        detail = f"vllm.card_gb is {engine.card_gb:g}, and a card here has less"
        yield Diagnosis("gpu", "problem", detail, "set it to the smallest card's memory, or leave it out")
    if cards and engine.device == "gpu" and not engine.server_class:
        state = "problem" if is_needed or has_vllm() else "note"
        yield from (Diagnosis(each.check, state, each.problem, each.fix) for each in unmet_requirements())
    sizing = None
    try:
        sizing = size_for_this_machine(config.vllm, path.parent if path else Path.cwd())
        limits = (
            f"{sizing.model}: a context of {sizing.context_tokens:,} tokens, {sizing.max_sequences} sequences"
        )
        fit = Diagnosis("model", "ok", f"{limits}; calculated: {sizing.memory}" if sizing.memory else limits)
    except ValueError as error:
        fit = Diagnosis("model", "problem" if has_vllm() or is_asked_for else "note", str(error))
    if has_vllm():
        yield Diagnosis("vllm", "ok", "installed")
    else:
        state = "problem" if is_needed else "note"
        yield Diagnosis("vllm", state, f"not installed; {_downloads(sizing)}", INSTALL_EXTRA)
    yield fit
    if cards and sizing and sizing.memory and (is_needed or has_vllm()):
        yield from download(sizing.model, sizing.memory.weights_bytes, "problem" if is_needed else "note")


def _downloads(sizing: Sizing | None) -> str:
    packages = f"it downloads about {packaged('gpus')['extra_download_gb']} GB of packages"
    if sizing is None or sizing.memory is None:
        return packages
    return f"{packages}, and then {sizing.memory.weights_bytes / 1e9:.1f} GB for {sizing.model}"
