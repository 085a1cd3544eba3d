"""Speech to text: by faster-whisper in a process of its own, or by an endpoint, under the cap."""

import asyncio
import math
import secrets
import sys
from contextlib import suppress
from importlib.util import find_spec

import httpx2

from tuppence.config.network import client_options
from tuppence.config.settings import Settings
from tuppence.config.values import model_source
from tuppence.core.calls import Failure
from tuppence.core.conversations import Proxied
from tuppence.core.holds import Granted, HoldRequest, Settlement
from tuppence.core.journal.events import Ended
from tuppence.core.money import to_nanousd
from tuppence.core.prices import PICO_PER_NANO
from tuppence.core.text import well_formed
from tuppence.gateway.conversation import ConversationPayer
from tuppence.gateway.spend import Overridden, spend
from tuppence.ledger.service import LedgerService
from tuppence.providers.failures import status_failure, transport_failure

LOCAL_LIMIT_S = 1800
"""It includes the first download of the model."""
ENDPOINT_LIMIT_S = 120
OPUS_RATE = 48_000


async def transcribe(audio: bytes, note_id: str, settings: Settings, ledger: LedgerService) -> str:
    """Raises ValueError with the cause."""
    if settings.config.voice.base_url:
        words = await _by_endpoint(audio, note_id, settings, ledger)
    else:
        words = await _locally(audio, settings)
    return well_formed(words).replace("\0", "").strip()


async def _locally(audio: bytes, settings: Settings) -> str:
    """In a child process, so that the model's memory is freed, and a file that crashes the decoder does no harm."""
    if find_spec("faster_whisper") is None:
        raise ValueError("speech needs the extra `voice`, or `voice.base_url` in the config")
    config = settings.config.voice
    arguments = (
        model_source(config.model, settings.path.parent if settings.path else settings.home.path),
        str(settings.home.models),
        str(config.max_s),
        config.language or "",
    )
    pipe = asyncio.subprocess.PIPE
    command = (sys.executable, "-P", "-m", "tuppence.messaging.speech.whisper", *arguments)
    child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        words, errors = await asyncio.wait_for(child.communicate(audio), LOCAL_LIMIT_S)
    except TimeoutError:
        raise ValueError("transcribing it took too long") from None
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode:
        raise ValueError(
            errors.decode(errors="replace").strip().rpartition("\n")[2] or "the transcriber died"
        )
    return words.decode()


async def _by_endpoint(audio: bytes, note_id: str, settings: Settings, ledger: LedgerService) -> str:
    config = settings.config.voice
    if (seconds := _ogg_seconds(audio)) > config.max_s:
        raise ValueError(f"it is over the limit of {config.max_s:,} seconds")
    cost = -(-to_nanousd(config.usd_per_minute or 0) * math.ceil(seconds) // 60)
    payer = ConversationPayer(
        f"voice-{secrets.token_hex(6)}", Proxied("Transcribing a voice note"), settings, ledger
    )
    attempt_id = f"{note_id}-{secrets.token_hex(6)}"

    def charge(outcome: str | Failure | None, _: Granted) -> Settlement:
        if isinstance(outcome, str):
            payer.record(Ended("done"))
            return Settlement(attempt_id, "settled", cost)
        payer.record(Ended("failed", "the endpoint gave no transcript"))
        return Settlement(attempt_id, "released" if outcome and not outcome.maybe_billed else "presumed")

    worst = HoldRequest(attempt_id, "helper", config.model, cost * PICO_PER_NANO, basis=config.model)
    try:
        outcome = await spend(payer, worst, lambda _: _post(audio, settings), charge)
    except Overridden:
        raise ValueError("the operator has paused all work, or kept it on this machine") from None
    finally:
        if payer.has_held:
            await payer.commit()
    if isinstance(outcome, str):
        return outcome
    raise ValueError(
        payer.scrub(outcome.detail) if isinstance(outcome, Failure) else "the budget has no room for it"
    )


async def _post(audio: bytes, settings: Settings) -> str | Failure:
    config = settings.config.voice
    url = f"{(config.base_url or '').rstrip('/')}/audio/transcriptions"
    key = settings.secrets.get(config.api_key_env or "")
    try:
        async with httpx2.AsyncClient(timeout=ENDPOINT_LIMIT_S, **client_options(url)) as http:
            response = await http.post(
                url,
                data={"model": config.model} | ({"language": config.language} if config.language else {}),
                files={"file": ("note.ogg", audio, "audio/ogg")},
                headers={"Authorization": f"Bearer {key}"} if key else {},
            )
        if not response.is_success:
            return status_failure(response.status_code, response.text, response.headers)
        return str(response.json()["text"])
    except httpx2.HTTPError as error:
        return transport_failure(error)
    except (ValueError, LookupError, TypeError):
        return Failure("malformed", "the endpoint's reply holds no text", maybe_billed=True)


def _ogg_seconds(audio: bytes) -> float:
    """The duration, from the sample count on the last Ogg page, since the sender's figure cannot be trusted."""
    last_page = audio.rfind(b"OggS\0")
    if last_page < 0 or b"OpusHead" not in audio[:100]:
        raise ValueError("it is not a voice note (Ogg Opus), so its length and price are unknown")
    return int.from_bytes(audio[last_page + 6 : last_page + 14], "little") / OPUS_RATE
