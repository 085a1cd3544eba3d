import json
import random
from base64 import b64decode, b64encode
from io import BytesIO

import pytest
from mcp import types
from PIL import Image

from tuppence.tools.images import MAX_BYTES, MAX_SIDE_PX, MIN_SIDE_PX, UnusableImage, fitted_image
from tuppence.tools.mcp.content import MAX_IMAGES, mended, outcome_of_result


def encoded(picture, format_="PNG", **options):
    picture.save(file := BytesIO(), format_, **options)
    return file.getvalue()


def decoded(image):
    return Image.open(BytesIO(b64decode(image.base64, validate=True)))


def plain(colour, format_="PNG"):
    return b64encode(encoded(Image.new("RGB", (64, 48), colour), format_)).decode()


def read(*content, **fields):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    result = mended({"content": blocks or None, **fields})
    return outcome_of_result(types.CallToolResult.model_validate(result))


RED = plain("red")
LINE = f"[{fitted_image(b64decode(RED))[1]}]"
BLOCK = {"type": "image", "data": RED, "mimeType": "image/png"}
ROWS = {"rows": [{"id": 7, "total": "12.50 €"}]}
COMPACT = '{"rows":[{"id":7,"total":"12.50 €"}]}'
LONG = "A long report. " * 30


@pytest.mark.parametrize(
    ("texts", "data", "shown"),
    [
        (["Found 1 order."], ROWS, f"Found 1 order.\n{COMPACT}"),
        (['{"count": 1}'], ROWS, f'{{"count": 1}}\n{COMPACT}'),
        (["true"], {"deleted": True}, 'true\n{"deleted":true}'),
        (["Found 2."], {"result": [1, 2]}, 'Found 2.\n{"result":[1,2]}'),
        ([""], ROWS, COMPACT),
        ([], ROWS, COMPACT),
        ([], {"result": []}, '{"result":[]}'),
        ([], {"result": None}, '{"result":null}'),
        (["Totals:"], [1, 2], 'Totals:\n{"result":[1,2]}'),
        ([LONG], {"report": LONG, "pages": 2}, f'{LONG}\n{{"report":"[The text above]","pages":2}}'),
        ([json.dumps(ROWS, indent=2)], ROWS, None),
        (["Found 1 order.", json.dumps(ROWS)], ROWS, None),
        (["tent"], {"result": "tent"}, None),
        (["a\nb"], {"content": "a\nb"}, None),
        (["tent", "stove"], {"result": ["tent", "stove"]}, None),
        (['{"id": 1}', '{"id": 2}'], {"result": [{"id": 1}, {"id": 2}]}, None),
        (["5"], {"result": 5}, None),
    ],
)
def test_structured_content_is_shown_exactly_once(texts, data, shown):
    assert read(*texts, structuredContent=data).content == (shown or "\n".join(texts))


@pytest.mark.parametrize(
    ("content", "data"),
    [
        ([BLOCK], None),
        ([BLOCK], {"content": [BLOCK]}),
        ([BLOCK], {"title": "Sales", "png": RED}),
        ([BLOCK | {"mimeType": "image/jpeg"}], None),
        ([BLOCK | {"data": f"data:image/png;base64,{RED}"}], None),
        ([BLOCK | {"data": RED.rstrip("=")[:40] + "\n" + RED.rstrip("=")[40:]}], None),
        ([{"type": "image", "data": RED}], None),
        ([{"type": "resource", "resource": {"uri": "file:///a", "blob": RED}}], None),
        ([f"data:image/png;base64,{RED}"], None),
        ([f"data:image/png;base64,{RED}"], {"result": f"data:image/png;base64,{RED}"}),
        (["A chart."], {"charts": [{"src": f"data:image/png;base64,{RED}"}]}),
        ([json.dumps({"png": RED})], {"png": RED}),
        ([json.dumps({"png": RED})], {"result": [{"png": RED}]}),
    ],
)
def test_an_image_is_an_image_once_wherever_it_stands_and_never_text(content, data):
    outcome = read(*content, structuredContent=data)
    assert [(each.media_type, each.base64) for each in outcome.images] == [("image/png", RED)]
    assert LINE in outcome.content and RED[:20] not in outcome.content


def test_a_large_image_is_taken_out_of_any_text():
    noise = b64encode(encoded(Image.frombytes("L", (100, 100), random.Random(1).randbytes(10_000)))).decode()
    for text in (json.dumps({"shot": noise}), f"![chart](data:image/png;base64,{noise})", noise):
        outcome = read(text, structuredContent={"result": text})
        assert [each.base64 for each in outcome.images] == [noise] and len(outcome.content) < 70


def test_other_kinds_of_content():
    def blob(data, kind):
        return {
            "type": "resource",
            "resource": {"uri": "x:a", "blob": b64encode(data).decode(), "mimeType": kind},
        }

    link = {"type": "resource_link", "uri": "x:b", "name": "b", "size": 1200, "description": "May's sales"}
    page = f'<img src="data:image/png;base64,{RED}">'
    for block, shown in [
        (blob("a,b\né,2".encode(), "text/csv; charset=utf-8"), "[x:a]\na,b\né,2"),
        (blob(b"<svg/>", "image/svg+xml"), "[x:a]\n<svg/>"),
        (blob(b"%PDF", "application/pdf"), "application/pdf, 4 bytes: left out, since only text and images"),
        (
            {"type": "audio", "data": "UklGR" + "A" * 75, "mimeType": "audio/wav"},
            "60 bytes: left out, since only",
        ),
        (BLOCK | {"data": "é"}, "left out, since it is not base64"),
        (BLOCK | {"data": RED[:80]}, "left out, since it cannot be read as an image"),
        (link, "[Link: b x:b, 1,200 bytes, May's sales]"),
        ({"type": "json", "json": {"a": 1}}, '{"type":"json","json":{"a":1}}'),
        ({"type": "markdown", "text": "# Hi"}, "# Hi"),
        ({"text": "no type"}, "no type"),
        ({"type": "text", "text": {"a": 1}}, '{"a":1}'),
        (7, "7"),
        (page, page),
    ]:
        outcome = read("Before.", block)
        assert shown in outcome.content and (outcome.status, outcome.images) == ("ok", ()), block


def test_a_result_has_a_bounded_number_of_images_and_each_its_own_line():
    outcome = read(*(BLOCK | {"data": plain((n, 0, 0))} for n in range(MAX_IMAGES + 1)), isError=True)
    *lines, last = outcome.content.splitlines()
    assert len(outcome.images) == len(set(lines)) == MAX_IMAGES and outcome.status == "error"
    assert f"a result may have {MAX_IMAGES} images" in last


@pytest.mark.parametrize(
    ("mode", "size", "format_", "sent"),
    [
        ("RGB", (1920, 1080), "PNG", (1920, 1080)),
        ("RGB", (1280, 8000), "PNG", (320, 2000)),
        ("RGB", (3000, 2000), "JPEG", (2000, 1333)),
        ("L", (9000, 2), "PNG", (2000, MIN_SIDE_PX)),
        ("1", (1, 1), "PNG", (MIN_SIDE_PX, MIN_SIDE_PX)),
        ("P", (100, 50), "GIF", (100, 50)),
        ("RGBA", (100, 50), "WEBP", (100, 50)),
        ("RGB", (100, 50), "BMP", (100, 50)),
        ("CMYK", (100, 50), "TIFF", (100, 50)),
        ("I;16", (100, 50), "TIFF", (100, 50)),
    ],
)
def test_any_image_becomes_one_that_every_provider_takes(mode, size, format_, sent):
    image, line = fitted_image(encoded(Image.new(mode, size), format_))
    assert decoded(image).size == (image.width, image.height) == sent
    assert image.media_type == decoded(image).get_format_mimetype() in ("image/png", "image/jpeg")
    assert ("scaled to" in line) == (sent != size) and f"{size[0]}x{size[1]}" in line


def test_a_heavy_image_is_made_light_and_a_vast_one_is_refused():
    noise = Image.frombytes("RGB", (1100, 1100), random.Random(1).randbytes(3 * 1100 * 1100))
    image, _ = fitted_image(encoded(noise, "BMP"))
    assert len(b64decode(image.base64)) <= MAX_BYTES and image.width <= MAX_SIDE_PX
    with pytest.raises(UnusableImage, match="pixels"):
        fitted_image(encoded(Image.new("1", (7000, 7000))))


def test_a_png_with_a_damaged_colour_profile_is_sent_without_it():
    whole = b64decode(RED)
    image, _ = fitted_image(whole[:33] + b"\0\0\0\2iCCPxx\0\0\0\0" + whole[33:])
    assert image.base64 == RED


def test_transparency_becomes_white_and_a_photo_is_turned_upright():
    image, _ = fitted_image(encoded(Image.new("RGBA", (64, 64)), "WEBP", lossless=True))
    assert decoded(image).getpixel((0, 0)) == (255, 255, 255)
    (exif := Image.Exif())[0x0112] = 6
    image, _ = fitted_image(encoded(Image.new("RGB", (2400, 1200)), "JPEG", exif=exif))
    assert (image.width, image.height) == (1000, 2000)
