"""The transcriber's process: audio on stdin, words on stdout."""

import io
import sys

from faster_whisper import WhisperModel, decode_audio

SAMPLE_RATE = 16_000


def main(model: str, models_folder: str, max_s: str, language: str) -> None:
    try:
        audio = decode_audio(io.BytesIO(sys.stdin.buffer.read()), SAMPLE_RATE)
    except (ValueError, LookupError, EOFError, OSError):
        sys.exit("it is not audio that can be read")
    if len(audio) > int(max_s) * SAMPLE_RATE:
        sys.exit(f"it is over the limit of {int(max_s):,} seconds")
    whisper = WhisperModel(model, device="cpu", compute_type="int8", download_root=models_folder)
    # Without the filter, Whisper makes words up for silence, and they would become a task.
    segments, _ = whisper.transcribe(audio, language=language or None, vad_filter=True)
    sys.stdout.buffer.write("".join(segment.text for segment in segments).encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
