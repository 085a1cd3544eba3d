"""Reading an image file. A TIFF may be a scan of several pages."""

from collections.abc import Sequence
from io import BytesIO

from PIL import Image as Pillow

from tuppence.core.text import count
from tuppence.tools.documents.kinds import Document, Extent, PastLimit, Unreadable
from tuppence.tools.documents.pages import chosen_pages
from tuppence.tools.images import TooManyPixels, UnusableImage, fitted_image


def read_image(data: bytes, extent: Extent) -> Document:
    frames: Sequence[int] = [0]
    notes: list[str] = []
    if data.startswith((b"II", b"MM")) and (total := _frames(data)) > 1:
        frames, notes = chosen_pages(extent, total, extent.max_images)
    try:
        fitted = [fitted_image(data, frame) for frame in frames]
    except UnusableImage as error:
        raise (PastLimit if isinstance(error, TooManyPixels) else Unreadable)(
            f"is unusable: {error}"
        ) from None
    lines = [f"[{line}]" for _, line in fitted] if len(fitted) == 1 else [f"[{count(len(fitted), 'image')}]"]
    return Document("\n".join(lines + notes), tuple(image for image, _ in fitted), has_words=False)


def _frames(data: bytes) -> int:
    with Pillow.open(BytesIO(data), formats=["TIFF"]) as opened:
        return int(getattr(opened, "n_frames", 1))
