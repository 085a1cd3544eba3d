"""Reading a PDF: its text with its tables laid out, its filled fields, and pictures of pages that have no text."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import islice, pairwise
from operator import itemgetter
from typing import Any, TypeAlias
from unicodedata import category, normalize

import pdfplumber
import pypdfium2 as pdfium
from pdfminer.pdftypes import resolve1
from pdfminer.psparser import PSLiteral
from pdfminer.utils import decode_text
from pdfplumber.page import Page
from pdfplumber.utils.clustering import cluster_objects
from pdfplumber.utils.text import extract_words
from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY, FPDF_PAGEOBJ_IMAGE, FPDF_PAGEOBJ_TEXT

from tuppence.core.messages import Image, Json
from tuppence.tools.documents.kinds import MAX_TEXT_CHARS, PASSWORD, Document, Extent, PastLimit, Unreadable
from tuppence.tools.documents.pages import chosen_pages
from tuppence.tools.documents.tables import table_text
from tuppence.tools.images import MAX_SIDE_PX, fitted_picture

MAX_PAGES = 500
LAID_OUT_OBJECTS = 80_000
"""Finding tables is slow, so it ends after this many characters and shapes. Later pages are plain lines."""
MAX_SHAPES = 2000
"""A page with more is a drawing, where the search for tables would take a time that grows with their square."""
STAMP_CHARS = 200
"""A page that is mostly a picture and has fewer characters is a scan, with a stamp or a page number on it."""
MIN_LEVEL_SHARE = 0.8
LINE_TOLERANCE_PT = 3
OVERPRINT_SHARE = 0.4
"""A letter that lies within this share of its width from the same letter is that one, drawn again."""
MAX_FIELD_DEPTH = 20
_Box: TypeAlias = tuple[float, float, float, float]
_FIGURE = re.compile(r"\D{0,4}\d[\d\W]{0,20}\D{0,4}")
_UNREADABLE = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd]")
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")


def read_pdf(data: bytes, extent: Extent) -> Document:
    pdf = _open(data)
    indexes, notes = chosen_pages(extent, len(pdf), MAX_PAGES)
    plain, scans, pictured, to_lay_out = _survey(pdf, indexes)
    if extent.pages is None and len(scans) > extent.max_images:
        raise PastLimit(
            f"has {len(scans)} scanned pages, and the limit is {extent.max_images}; split it, or add text by OCR"
        )
    laid_out = _laid_out(data, plain, to_lay_out)
    images = {index: _picture(pdf[index]) for index in scans[: extent.max_images]}
    parts = []
    for index in indexes:
        number, text = index + 1, laid_out.get(index, plain[index])
        if index in pictured:
            text += "\n[A large picture on this page is not shown. Do not guess what it holds.]"
        if index in images:
            parts.append(f"[Page {number} is a scan]\n{text}")
        elif index in scans:
            parts.append(f'[Page {number} is a scan. See it with pages="{number}-".]\n{text}')
        else:
            parts.append(f"[Page {number}]\n{text}" if len(pdf) > 1 else text)
    has_words = any(laid_out.get(index, plain[index]) for index in indexes if index not in scans)
    notices = tuple(
        f"large pictures beside text, as on page {index + 1}, are not read; give one that matters as an image"
        for index in pictured[:1]
    )
    text = "\n\n".join([*map(str.strip, parts), *notes])
    return Document(text, tuple(images.values()), has_words, notices)


def _open(data: bytes) -> Any:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        is_locked = error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY)
        raise Unreadable(PASSWORD if is_locked else "is damaged or cut short; save it again") from None
    pdf.init_forms()
    return pdf


def _survey(pdf: Any, indexes: list[int]) -> tuple[dict[int, str], list[int], list[int], set[int]]:
    """Each page's plain text; and which pages are scans, have a large picture, and are to be laid out."""
    plain: dict[int, str] = {}
    scans, pictured, to_lay_out, chars, left = [], [], set(), 0, LAID_OUT_OBJECTS
    for index in indexes:
        page = pdf[index]
        letters = page.get_textpage()
        # The library marks a hyphen at a line's end with a control character.
        text = re.sub("[\x02\ufffe]", "-", letters.get_text_range()).replace("\r\n", "\n").strip()
        if (chars := chars + len(text)) > MAX_TEXT_CHARS:
            raise PastLimit(f"holds over {MAX_TEXT_CHARS:,} characters; split it")
        is_garbled = len(_UNREADABLE.findall(text)) > len(text) / 3
        plain[index] = text = "" if is_garbled else text
        is_short = len(text) < STAMP_CHARS
        objects = page.get_objects() if is_short or left > 0 else ()
        drawn = [*islice((each for each in objects if each.type != FPDF_PAGEOBJ_TEXT), MAX_SHAPES)]
        pictures = [_bounds(each) for each in drawn if each.type == FPDF_PAGEOBJ_IMAGE]
        if is_garbled or (drawn and not text) or (is_short and _are_large(pictures, page)):
            scans.append(index)
        elif text:
            # A picture with text on it is a background, or a scan that has been through OCR.
            bare = (box for box in pictures if not letters.get_text_bounded(*box).strip())
            pictured += [index] if _are_large(pictures, page) and _are_large(bare, page) else []
            if len(drawn) < MAX_SHAPES and not _RIGHT_TO_LEFT.search(text):
                left -= len(text) + len(drawn)
                to_lay_out |= {index} if left > 0 else set()
        page.close()
    return plain, scans, pictured, to_lay_out


def _bounds(picture: Any) -> Any:
    while picture.container is not None:  # Its own bounds are in the units of what contains it.
        picture = picture.container
    return picture.get_bounds()


def _are_large(boxes: Iterable[_Box], page: Any) -> bool:
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(covered > page.get_width() * page.get_height() / 4)


def _picture(page: Any) -> Image:
    """The scale is by the page's size, so that a huge page takes no more memory than any other."""
    return fitted_picture(page.render(scale=(MAX_SIDE_PX - 1) / max(page.get_size())).to_pil())


def _laid_out(data: bytes, plain: dict[int, str], to_lay_out: set[int]) -> dict[int, str]:
    """This library is the stricter of the two. Where it fails, the plain text stands."""
    texts = {}
    try:
        with pdfplumber.open(BytesIO(data), pages=[index + 1 for index in plain]) as pdf:
            for page in pdf.pages:
                index = page.page_number - 1
                text = (_page_text(page, plain[index]) if index in to_lay_out else None) or plain[index]
                texts[index] = "\n".join([text, *dict.fromkeys(_filled_in(page))]).strip()
                page.close()
    except Exception as error:
        if isinstance(error, MemoryError):
            raise
    return texts


def _page_text(page: Page, plain: str) -> str | None:
    """Ruled tables and the other lines, from the top down. None for a page that this would garble."""
    chars = [*_drawn_once(page.chars)]
    known = [char for char in chars if not char["text"].startswith("(cid:")]
    # This library knows fewer fonts than the other, and a digit or a currency must not go missing.
    lost = {*normalize("NFKC", plain)} - {*normalize("NFKC", "".join(char["text"] for char in known))}
    level = [*filter(_is_level, known)]
    if len(level) < len(chars) * MIN_LEVEL_SHARE or any(category(each) in ("Nd", "Sc") for each in lost):
        return None
    words, lines = extract_words(level, x_tolerance_ratio=0.15), list[tuple[float, str]]()
    for table in sorted(page.find_tables(), key=lambda table: table.bbox[3] - table.bbox[1]):
        rows = []
        # A row of one cell is a frame around ordinary lines.
        for row in (row for row in table.rows if sum(map(bool, row.cells)) > 1):
            cells = []
            for box in row.cells:
                inside, words = _split(words, box) if box else ([], words)
                cells.append(_lines(inside))
            rows += _unfolded(cells) if any(cells) else []
        lines += zip(
            (top for top, _ in rows), table_text(cells for _, cells in rows).splitlines(), strict=False
        )
    stamps = "".join(char["text"] for char in known if not _is_level(char))
    texts = [text for _, text in sorted([*lines, *_lines(words)], key=itemgetter(0))]
    return "\n".join([*texts, f"[Slanted] {stamps}" if stamps.strip() else ""]).strip()


def _drawn_once(chars: list[Json]) -> Iterator[Json]:
    """Some programs make a letter bold by drawing it again, a little to one side."""
    seen: dict[tuple[str, int], list[float]] = defaultdict(list)
    for char in chars:
        text, x, y = char["text"], char["x0"], round(char["top"])
        near = (other for line in (y - 1, y, y + 1) for other in seen.get((text, line), ()))
        if not any(abs(other - x) < char["width"] * OVERPRINT_SHARE for other in near):
            seen[text, y].append(x)
            yield char


def _is_level(char: Json) -> bool:
    """The library counts a letter that is upside down as upright."""
    return bool(char["upright"] and abs(char["matrix"][1]) <= char["matrix"][0] / 10)


def _split(words: list[Json], box: _Box) -> tuple[list[Json], list[Json]]:
    inside: list[Json] = []
    outside: list[Json] = []
    for word in words:
        x, y = (word["x0"] + word["x1"]) / 2, (word["top"] + word["bottom"]) / 2
        (inside if box[0] <= x < box[2] and box[1] <= y < box[3] else outside).append(word)
    return inside, outside


def _unfolded(cells: list[list[tuple[float, str]]]) -> list[tuple[float, list[str]]]:
    """One row, whose cells wrap; or several, where only columns are ruled and each line has its own figures."""
    pieces = [(top, at, text) for at, cell in enumerate(cells) for top, text in cell]
    if not any(sum(bool(_FIGURE.fullmatch(text)) for _, text in cell) > 1 for cell in cells):
        return [(min(pieces)[0], [" ".join(text for _, text in cell) for cell in cells])]
    return [
        (line[0][0], [" ".join(text for _, own, text in line if own == at) for at in range(len(cells))])
        for line in cluster_objects(pieces, itemgetter(0), LINE_TOLERANCE_PT)
    ]


def _lines(words: list[Json]) -> list[tuple[float, str]]:
    """Each with its distance from the top. A gap as wide as the letters are tall is one between columns."""
    lines = []
    for cluster in cluster_objects(words, itemgetter("bottom"), LINE_TOLERANCE_PT):
        line = sorted(cluster, key=itemgetter("x0"))
        rest = (
            (" | " if word["x0"] - before["x1"] > word["height"] else " ") + word["text"]
            for before, word in pairwise(line)
        )
        lines.append((line[0]["top"], line[0]["text"] + "".join(rest)))
    return lines


def _filled_in(page: Page) -> Iterator[str]:
    """What people entered in a form's fields or typed onto the page, neither of which is in its text."""
    for note in map(resolve1, resolve1(page.page_obj.annots) or ()):
        if not isinstance(note, dict):
            continue
        if _text(note.get("Subtype")) in ("FreeText", "Text") and (typed := _text(note.get("Contents"))):
            yield f"[Note] {typed}"
        if _text(note.get("Subtype")) == "Widget":
            chain = [note]
            while (
                isinstance(parent := resolve1(chain[-1].get("Parent")), dict) and len(chain) < MAX_FIELD_DEPTH
            ):
                chain.append(parent)
            field = {key: value for each in reversed(chain) for key, value in each.items()}
            name = ".".join(filter(None, (_text(each.get("T")) for each in reversed(chain))))
            label = _text(field.get("TU"))
            if value := _text(field.get("V")):
                yield f"[Field] {f'{label} ({name})' if label not in ('', name) else name}: {value}"


def _text(value: object) -> str:
    value = resolve1(value)
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    if isinstance(value, PSLiteral):
        value = value.name
    if isinstance(value, bytes):
        value = (
            value[3:].decode(errors="replace") if value.startswith(b"\xef\xbb\xbf") else decode_text(value)
        )
    return " ".join(value.split()) if isinstance(value, str) else ""
