"""Reading a Word document as it shows with its changes accepted: headers, body, tables, notes and footers."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from io import BytesIO
from typing import Any

from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml
from docx.package import Package

from tuppence.core.messages import Image
from tuppence.tools.documents.kinds import Document, Extent, PastLimit, Unreadable
from tuppence.tools.documents.tables import table_text

CAPTION_CHARS = 200
"""A document with fewer is there for its pictures, as when a scan is pasted into it."""
MIN_PICTURE_PX = 400
"""Smaller is a logo or a signature."""
MAX_SPAN = 63
MAX_STYLE_DEPTH = 20
_ON = ("on", "1", "true")
_UNSHOWN = {"del", "moveFrom", "Fallback", "pPr", "rPr", "sdtPr", "instrText", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SYMBOLS = {
    "Wingdings": dict(zip("\xfe\xfd\x78\xa8\x6f\x71\xfc\xfb", "☑☒☒☐☐☐✓✗", strict=True)),
    "Wingdings 2": dict(zip("\x52\x53\x54\xa3\x50\x4f", "☑☒☒☐✓✗", strict=True)),
    "Symbol": dict(zip("\x6d\xb1\xb0\xa3\xb3\xb4\x2d\x57", "µ±°≤≥×−Ω", strict=True)),
}
"""What Insert Symbol most often takes from the fonts that have codes of their own."""
_AROUND = {"num": "({})", "den": "/({})", "sup": "^({})", "rad": "√({})"}
"""The parts of an equation."""
_ROMAN = [
    *zip((100, 90, 50, 40, 10, 9, 5, 4, 1), ("c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"), strict=True)
]


def read_word(data: bytes, extent: Extent) -> Document:
    main = Package.open(BytesIO(data)).main_document_part
    parts: dict[str, list[Any]] = defaultdict(list)
    for link in main.rels.values():
        if not link.is_external:
            parts[link.reltype.rpartition("/")[2]].append(link.target_part)
    root = parse_xml(main.blob)
    if root.tag != qn("w:document"):
        raise Unreadable("is in the Strict Open XML format; save it as an ordinary .docx")
    walker = _Walker(*([parse_xml(part.blob) for part in parts[name]] for name in ("styles", "numbering")))

    def margin(name: str) -> list[str]:
        used = (main.related_parts[each.get(qn("r:id"))] for each in root.iter(qn(f"w:{name}Reference")))
        texts = dict.fromkeys(walker.text(parse_xml(part.blob)) for part in used)
        return [f"[{name.capitalize()}] {text}" for text in texts if text]

    notes = [
        f"[{name.capitalize()} {note.get(qn('w:id'))}] {text}"
        for name in ("footnote", "endnote", "comment")
        for part in parts[f"{name}s"]
        for note in parse_xml(part.blob)
        if (text := walker.text(note))
    ]
    body = walker.text(root)
    images = _pictures(parts["image"], extent) if len(body) < CAPTION_CHARS else ()
    text = "\n\n".join(filter(None, [*margin("header"), body, *notes, *margin("footer")]))
    left = ("text that was imported into it is not read; save it again in Word",) if parts["aFChunk"] else ()
    return Document(text, images, bool(text.replace("[picture]", "").strip()), left)


def _pictures(parts: list[Any], extent: Extent) -> tuple[Image, ...]:
    from tuppence.tools.images import UnusableImage, fitted_image

    images = []
    for part in parts:
        with suppress(UnusableImage):
            if min((image := fitted_image(part.blob)[0]).width, image.height) >= MIN_PICTURE_PX:
                images.append(image)
        if len(images) > extent.max_images:
            raise PastLimit(f"has over {extent.max_images} pictures and hardly any text; split it")
    return tuple(images)


def _name(element: Any) -> str:
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


@cache
def _qualified(path: str) -> str:
    return "/".join(qn(f"w:{step}") for step in path.split("/"))


def _value(element: Any, path: str, absent: str = "") -> str:
    """The `w:val` at a path such as `pPr/pStyle`, or `on` if the element has none."""
    found = None if element is None else element.find(_qualified(path))
    return absent if found is None else str(found.get(qn("w:val"), "on"))


def _children(element: Any, name: str) -> Iterator[Any]:
    """Also those inside content controls and tracked insertions."""
    for child in element:
        if _name(child) == name:
            yield child
        elif _name(child) not in _UNSHOWN:
            yield from _children(child, name)


class _Walker:
    def __init__(self, styles: list[Any], numberings: list[Any]) -> None:
        def by_id(roots: list[Any], name: str, key: str) -> dict[str, Any]:
            return {
                each.get(qn(f"w:{key}")): each for root in roots for each in root.findall(qn(f"w:{name}"))
            }

        self._styles = by_id(styles, "style", "styleId")
        self._lists = by_id(numberings, "num", "numId")
        self._schemes = by_id(numberings, "abstractNum", "abstractNumId")
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._begun: set[str] = set()

    def text(self, element: Any) -> str:
        return re.sub(r"\n{3,}", "\n\n", self._inside(element)).strip()

    def _inside(self, element: Any) -> str:
        return "".join(map(self._shown, element))

    def _shown(self, element: Any) -> str:
        name = _name(element)
        if name in _UNSHOWN:
            return ""
        match name:
            case "t":
                return element.text or ""
            case "r":
                return self._run(element)
            case "p":
                text = self._inside(element)
                # An empty paragraph uses up its number, unless it has been deleted.
                is_gone = any(_value(element, f"pPr/rPr/{mark}") for mark in ("del", "moveFrom", "vanish"))
                label = self._label(element) if text.strip() or not is_gone else ""
                return f"{label if text.strip() else ''}{text}\n"
            case "sym":
                code = chr(int(element.get(qn("w:char"), "0"), 16) % 256)
                return _SYMBOLS.get(element.get(qn("w:font")), {}).get(code, "[symbol]")
            case "tbl":
                return f"\n{table_text(self._rows(element))}\n\n"
            case "txbxContent":
                return f"\n{self._inside(element)}"
            case "footnoteReference" | "endnoteReference" | "commentReference":
                return f"[{name.removesuffix('Reference')} {element.get(qn('w:id'))}]"
            case "checkBox":
                is_ticked = _value(element, "checked", _value(element, "default")) in _ON
                return "☒" if is_ticked else "☐"
            case "ddList":
                entries = [each.get(qn("w:val")) for each in _children(element, "listEntry")]
                return "".join(entries[int(_value(element, "result", "0")) :][:1])
            case "blip" | "imagedata":
                return "[picture]"
        text = _CHARACTERS.get(name) or self._inside(element)
        return _AROUND[name].format(text) if text and name in _AROUND else text

    def _run(self, run: Any) -> str:
        """With marks where its look changes its meaning: a price that is struck out, or a power."""
        text = self._inside(run)
        if run.find(qn("w:rPr")) is None:
            return text
        style = _value(run, "rPr/rStyle")
        if self._setting(run, style, "rPr/vanish") in _ON:
            return ""
        if text[:1].isdigit() and self._setting(run, style, "rPr/vertAlign") == "superscript":
            text = f"^{text}"
        is_struck = any(self._setting(run, style, f"rPr/{line}") in _ON for line in ("strike", "dstrike"))
        return f"~~{text}~~" if is_struck and text.strip() else text

    def _setting(self, element: Any, style_id: str, path: str) -> str:
        """The element's own, or else that of its style or of one on which that is based."""
        for _ in range(MAX_STYLE_DEPTH):
            if (value := _value(element, path)) or (element := self._styles.get(style_id)) is None:
                return value
            style_id = _value(element, "basedOn")
        return ""

    def _rows(self, table: Any) -> Iterator[list[str]]:
        above: list[str] = []
        for row in _children(table, "tr"):
            cells = [""] * min(int(_value(row, "trPr/gridBefore", "0")), MAX_SPAN)
            for cell in _children(row, "tc"):
                continues = _value(cell, "tcPr/vMerge") in ("on", "continue") and len(cells) < len(above)
                cells.append(above[len(cells)] if continues else self.text(cell))
                cells += [""] * (min(int(_value(cell, "tcPr/gridSpan", "1")), MAX_SPAN) - 1)
            if not _value(row, "trPr/del"):
                yield (above := cells)

    def _label(self, paragraph: Any) -> str:
        """What Word puts before a paragraph: its number or bullet. A heading gets marks as in Markdown."""
        style = self._styles.get(style_id := _value(paragraph, "pPr/pStyle"))
        heading = re.fullmatch(r"heading (\d)", _value(style, "name"), re.IGNORECASE)
        marks = f"{'#' * int(heading[1])} " if heading else ""
        list_id, depth = (self._setting(paragraph, style_id, f"pPr/numPr/{key}") for key in ("numId", "ilvl"))
        return marks + self._number(list_id, int(depth or 0)) if list_id in self._lists else marks

    def _number(self, list_id: str, depth: int) -> str:
        scheme_id = _value(self._lists[list_id], "abstractNumId")
        # A list style's scheme stands in for another, and a list may redefine levels of its scheme.
        linked = self._styles.get(_value(self._schemes.get(scheme_id), "numStyleLink"))
        scheme_id = _value(self._lists.get(_value(linked, "pPr/numPr/numId")), "abstractNumId", scheme_id)
        levels = {
            int(each.get(qn("w:ilvl"))): each
            for source in (self._schemes.get(scheme_id, ()), self._lists[list_id])
            for each in _children(source, "lvl")
        }
        if _value(levels.get(depth), "numFmt", "bullet") == "bullet":
            return "  " * depth + "- "
        counts = self._counts[scheme_id]
        if list_id not in self._begun:
            self._begun.add(list_id)
            for override in _children(self._lists[list_id], "lvlOverride"):
                if start := _value(override, "startOverride"):
                    counts[int(override.get(qn("w:ilvl")))] = int(start) - 1
        counts[depth] = counts.get(depth, int(_value(levels[depth], "start", "1")) - 1) + 1
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]

        def figure(found: re.Match[str]) -> str:
            level = int(found[1]) - 1
            number = counts.get(level, int(_value(levels.get(level), "start", "1")))
            return _figure(
                number, "" if _value(levels[depth], "isLgl") else _value(levels.get(level), "numFmt")
            )

        return re.sub(r"%(\d)", figure, _value(levels[depth], "lvlText")) + " "


def _figure(number: int, form: str) -> str:
    text = f"{number:02}" if form == "decimalZero" else str(number)
    if form.endswith("Letter") and 0 < number <= 26:
        text = chr(ord("a") + number - 1)
    elif form.endswith("Roman") and 0 < number < 400:
        text = ""
        for worth, letters in _ROMAN:
            times, number = divmod(number, worth)
            text += letters * times
    return text.upper() if form.startswith("upper") else text
