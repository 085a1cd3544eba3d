"""Makes an image fit to send. A provider refuses the whole request over one image that it dislikes."""

import hashlib
import zlib
from base64 import b64encode
from io import BytesIO

from PIL import ExifTags, ImageOps
from PIL import Image as Pillow

from tuppence.core.messages import Image

MAX_SIDE_PX = 2000
"""The most that Anthropic takes in a request with many images. A full HD screenshot keeps its coordinates."""
MIN_SIDE_PX = 32
"""Some providers refuse a smaller image."""
MAX_BYTES = 600_000
"""Keeps a request with all the images that it may hold under 20 MB, which is Gemini's limit."""
MAX_PIXELS = 40_000_000
"""Bounds the memory that decoding takes, whatever the file's size."""
JPEG_QUALITY = 85
SHRINK = 0.8
_PNG_START = b"\x89PNG\r\n\x1a\n"
_SIDEWAYS = (5, 6, 7, 8)
_READ = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_SENT = ("PNG", "JPEG")
"""Every provider that takes images takes these."""


class UnusableImage(Exception):
    """Its message says why."""


class TooManyPixels(UnusableImage):
    pass


def fitted_image(data: bytes, frame: int = 0) -> tuple[Image, str]:
    """The image, unchanged if it is fit as it is, and what the model is told of it."""
    data = _without_damaged_notes(data)
    try:
        with Pillow.open(BytesIO(data), formats=_READ) as opened:
            if frame:
                opened.seek(frame)
            size, is_fit = opened.size, len(data) <= MAX_BYTES and _has_fit_sides(opened)
            opened.draft(
                None, (MAX_SIDE_PX, MAX_SIDE_PX)
            )  # A camera's JPEG is decoded at a part of its size.
            if opened.width * opened.height > MAX_PIXELS:
                raise Pillow.DecompressionBombError
            opened.load()
            # Providers ignore the tag by which a photograph is turned upright.
            orientation = opened.getexif().get(ExifTags.Base.Orientation, 1)
            if (
                is_fit
                and orientation == 1
                and opened.format in _SENT
                and not getattr(opened, "is_animated", False)
            ):
                image = _image(data, str(opened.format), opened)
            else:
                ImageOps.exif_transpose(opened, in_place=True)
                image, size = fitted_picture(opened), (size[1], size[0]) if orientation in _SIDEWAYS else size
    except Pillow.DecompressionBombError:
        raise TooManyPixels(f"it has over {MAX_PIXELS:,} pixels") from None
    except Exception:  # Each decoder has errors of its own.
        raise UnusableImage("it cannot be read as an image") from None
    scaled = f", scaled to {image.width}x{image.height}" * (size != (image.width, image.height))
    # The digest makes the texts of two results differ when their images do, and guards compare the texts.
    return image, f"Image {hashlib.sha256(data).hexdigest()[:8]}, {size[0]}x{size[1]}{scaled}"


def _without_damaged_notes(data: bytes) -> bytes:
    """A PNG less the optional chunks whose checksum is wrong. Browsers ignore those, so real files have them."""
    if not data.startswith(_PNG_START):
        return data
    kept, start = bytearray(_PNG_START), len(_PNG_START)
    while start < len(data):
        chunk = data[start : start + 12 + int.from_bytes(data[start : start + 4])]
        if not chunk[4:5].islower() or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            kept += chunk
        start += len(chunk)
    return bytes(kept)


def _has_fit_sides(picture: Pillow.Image) -> bool:
    return min(picture.size) >= MIN_SIDE_PX and max(picture.size) <= MAX_SIDE_PX


def fitted_picture(picture: Pillow.Image) -> Image:
    """As a PNG, which keeps text sharp, or else as a JPEG that is scaled down until it is small enough."""
    formats = ("JPEG",) if picture.format in ("JPEG", "MPO") else _SENT
    scale = min(MAX_SIDE_PX / max(picture.size), max(1, MIN_SIDE_PX / min(picture.size)))
    picture = _opaque(picture)
    while True:
        width, height = (max(MIN_SIDE_PX, round(side * scale)) for side in picture.size)
        scaled = picture.resize((width, height), Pillow.Resampling.LANCZOS)
        for format_ in formats:
            scaled.save(encoded := BytesIO(), format_, quality=JPEG_QUALITY)
            if encoded.tell() <= MAX_BYTES:
                return _image(encoded.getvalue(), format_, scaled)
        formats, scale = ("JPEG",), scale * SHRINK


def _opaque(picture: Pillow.Image) -> Pillow.Image:
    """On white, since a chart's black lines would vanish if its transparency were just dropped."""
    if picture.mode.startswith("I;16"):
        picture = picture.convert("I").point(lambda level: level / 256)
    if not picture.has_transparency_data:
        return picture.convert("RGB")
    picture, page = picture.convert("RGBA"), Pillow.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture)
    return page


def _image(data: bytes, format_: str, picture: Pillow.Image) -> Image:
    return Image(f"image/{format_.lower()}", picture.width, picture.height, b64encode(data).decode())
