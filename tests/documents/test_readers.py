"""What is read from each kind of file. The parsers run in this process, except where their own is the point."""

import random
import threading
import zipfile
import zlib
from base64 import b64decode
from datetime import datetime, time, timedelta
from io import BytesIO

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from openpyxl.utils.datetime import MAC_EPOCH
from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader
from reportlab.platypus import Table

from document_files import pdf, picture, saved, scanned, word, workbook
from tuppence.core.encodings import text_of
from tuppence.core.errors import InvalidRequest, TooLarge
from tuppence.tools.documents import reader
from tuppence.tools.documents.kinds import Extent, Unreadable, kind_of
from tuppence.tools.documents.number_formats import shown
from tuppence.tools.documents.parser import parse

OLD_OFFICE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'
AFTERNOON = datetime(2026, 3, 4, 14, 24)  # noqa: DTZ001


def read(data, pages=None, max_images=2):
    return parse(kind_of("file", data), data, Extent(max_images, pages))


def zipped(parts):
    with zipfile.ZipFile(file := BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def raw_pdf(content, box="0 0 595 842"):
    stream = zlib.compress(content)
    return (
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[%s]/Contents 4 0 R>>endobj\n"
        b"4 0 obj<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>\n%%%%EOF"
    ) % (box.encode(), len(stream), stream)


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (12.5, r"0.0\%", "12.5%"),
        (12.5, '0.0"%"', "12.5%"),
        (0.125, "0%", "13%"),
        (0.999, "0.00", "1.00"),
        (2.675, "0.00", "2.68"),
        (0.5, "#.0#", ".5"),
        (21345678, "00000-0000", "02134-5678"),
        (7, '"INV-"0000', "INV-0007"),
        (1234567.5, '"$"#,##0.00', "$1,234,567.50"),
        (-5, "$#,##0.00", "-$5.00"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        ("n/a", ACCOUNTING, "n/a"),
        (1234.5, "#,##0.00\\ [$€-407]", "1,234.50 €"),
        (1234.5, "[$USD] #,##0.00", "USD 1,234.50"),
        (-3, "0.00;[Red]0.00", "-3.00"),
        (-0.001, "0.00", "0.00"),
        (5551234567, "[<=9999999]###-####;(###) ###-####", "(555) 123-4567"),
        (1234567, '#,##0,"K"', "1,235K"),
        (1.5, "# ?/?", "1 1/2"),
        (202607, "0000/00", "2026/07"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.00099996, "0.00E+00", "1.00E-03"),
        (123456789012, "General", "123456789012"),
        (0.1 + 0.2, "General", "0.3"),
        (8.0, 'General" kg"', "8 kg"),
        (7, "@", "7"),
        (0, "0;-0;;@", ""),
        (AFTERNOON, "mm-dd-yy", "2026-03-04"),
        (AFTERNOON, "[$-F800]dddd, mmmm dd, yyyy", "2026-03-04"),
        (AFTERNOON, "DD.MM.YYYY", "04.03.2026"),
        (AFTERNOON, "[$-409]ddd d-mmm-yy h:mm AM/PM;@", "Wed 4-Mar-26 2:24 PM"),
        (time(9, 5, 7), "mm:ss", "05:07"),
        (timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
        (-0.0625, "h:mm", "-1:30"),
        (-1.5, "[h]:mm;[Red]-[h]:mm", "-36:00"),
        (0, "h:mm;;", ""),
        (0.5, 'd "days" h:mm', "0 days 12:00"),
        (1.5, 'd "days" h:mm', "1 days 12:00"),
        (59.96 / 86400, "mm:ss.0", "01:00.0"),
        (0, "dd/mm/yyyy", "00/01/1900"),
        (1e9, "dd/mm/yyyy", "1000000000.0"),
        (46085, "yy/mm/dd@", "26/03/04"),
        (46085, '[$-411]ggge"年"m"月"d"日"', "2026-03-04"),
        (AFTERNOON, "m/d/yy h:mm", "2026-03-04 14:24:00"),
        (AFTERNOON, "[$-F400]h:mm:ss AM/PM", "14:24:00"),
        (12.5, "#,##0.00 USD", "12.50 USD"),
        (-3, '0" (kg)";[Red]0" (kg)"', "-3 (kg)"),
        (5, '[=0]"-";(0);0', "5"),
        (0.7, "0/10", "7/10"),
        (0.125, "# ?/4", "1/4"),
    ],
)
def test_a_cell_is_shown_as_its_format_says(value, code, text):
    assert shown(value, code) == text


def test_no_format_makes_a_cell_unreadable():
    draw = random.Random(1)
    pieces = [*'0#?.,%/;@ "\\_*-[]dmyhs', "E+", "[>5]", "[h]", "AM/PM", "General", "00"]
    values = [0, -1.5, 1e300, 1e-300, 10**30, float("inf"), "a", AFTERNOON, datetime.max, timedelta(-2)]  # noqa: DTZ901
    for _ in range(5000):
        assert isinstance(
            shown(draw.choice(values), "".join(draw.choices(pieces, k=draw.randint(1, 7)))), str
        )


def test_a_workbook_reads_as_its_sheets_show():
    def arrange(sheet):
        sheet.merge_cells("A2:A3")
        sheet.row_dimensions[4].hidden = sheet.column_dimensions["C"].hidden = True
        sheet["B5"].number_format = '"£"0.00'
        sheet.parent.create_sheet("Notes").append(["one_x000D_\ntwo | three", '=IF(1,"","x")', "=Sheet!B5*2"])
        sheet.parent.create_sheet("Costs").sheet_state = "hidden"
        sheet.parent["Costs"].append(["private"])

    rows = (["shop", "net", "margin"], ["Leeds", 1.5, 9], [None, 2, 9], ["Old", 0], ["Total", "=SUM(B2:B4)"])
    assert read(workbook(*rows, then=arrange)).text.splitlines() == [
        "[Sheet Sheet, without 1 hidden row, without 1 hidden column]",
        *("| shop | net |", "| Leeds | 1.5 |", "| Leeds | 2 |", "| Total | £3.50 |", ""),
        *("[Sheet Notes]", "| one<br>two \\| three | 7 |", ""),
        "[The sheet Costs is hidden]",
    ]


def test_formats_that_a_workbook_names_by_number_and_dates_counted_from_1904():
    def arrange(sheet):
        sheet.parent.epoch = MAC_EPOCH
        for cell, number in zip(sheet[1], (44, 31, 20, 14), strict=True):
            cell.number_format = "0"
            cell._style.numFmtId = number

    found = read(workbook([-5.5, 44623, -0.0625, 44623], then=arrange))
    assert "| $(5.50) | 2026-03-04 | -1:30 | 2026-03-04 |" in found.text


def test_a_merged_cell_shows_though_its_first_column_is_hidden():
    def arrange(sheet):
        sheet.merge_cells("A1:C1")
        sheet.column_dimensions["A"].hidden = True

    assert read(workbook(["Acme"], then=arrange)).text.count("Acme") == 1


def test_a_formula_that_cannot_be_worked_out_says_so_and_a_stored_zero_is_not_trusted():
    document = read(workbook([2, "=NO.SUCH(A1)"]))
    assert "| 2 | [formula with no value] |" in document.text and "Sheet!B1" in document.notices[0]
    with zipfile.ZipFile(BytesIO(workbook([2, "=A1*3"]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    start, _, end = parts[sheet].partition(b"</f>")
    assert (
        "| 2 | 6 |" in read(zipped(parts | {sheet: start + b"</f><v>0</v>" + end[end.index(b"</c>") :]})).text
    )


def test_a_word_document_reads_in_order_with_its_changes_accepted():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Acme Ltd"
    document.sections[0].footer.paragraphs[0].text = "VAT 123"
    document.add_heading("Terms")
    for text in ("Pay", "Smile"):
        document.add_paragraph(text, "List Number")
    table = document.add_table(3, 2)
    table.cell(0, 0).merge(table.cell(0, 1)).text = "Items"
    table.cell(1, 0).merge(table.cell(2, 0)).text = "Tent"
    table.cell(1, 1).text, table.cell(2, 1).text = "1", "2"
    changed = document.add_paragraph("Due in ")
    changed.add_run("secretly").font.hidden = True
    for xml in (
        "<w:del %s><w:r><w:delText>30</w:delText></w:r></w:del>",
        "<w:ins %s><w:r><w:t>14</w:t></w:r></w:ins>",
        '<w:sdt %s><w:sdtContent><w:r><w:t xml:space="preserve"> days</w:t></w:r></w:sdtContent></w:sdt>',
    ):
        changed._p.append(parse_xml(xml % nsdecls("w")))
    assert [*filter(None, read(saved(document)).text.splitlines())] == [
        *("[Header] Acme Ltd", "# Terms", "1. Pay", "2. Smile"),
        *("| Items |  |", "| Tent | 1 |", "| Tent | 2 |", "Due in 14 days", "[Footer] VAT 123"),
    ]


def test_what_word_shows_by_its_looks_alone_is_kept():
    document = docx.Document()
    prices = document.add_paragraph()
    prices.add_run("30").font.strike = True
    prices.add_run("14 per 10")
    prices.add_run("3").font.superscript = True
    prices._p.append(
        parse_xml(f'<w:r {nsdecls("w")}><w:sym w:font="Symbol" w:char="F06D"/><w:t>g</w:t></w:r>')
    )
    document.styles.add_style("Clause", 1).base_style = document.styles["List Number"]
    for text in ("Pay", "", "Smile"):
        document.add_paragraph(text, "Clause")
    inner = document.add_table(1, 1).cell(0, 0).add_table(2, 1)
    inner.cell(0, 0).text, inner.cell(1, 0).text = "1\n200", "3"
    assert [*filter(None, read(saved(document)).text.splitlines())] == [
        *("~~30~~14 per 10^3µg", "1. Pay", "3. Smile", r"| \| 1<br>200 \|<br>\| 3 \| |"),
    ]


def test_a_scan_pasted_into_word_is_seen_and_a_logo_is_not():
    document = docx.Document()
    for size in ((900, 1200), (80, 80)):
        document.add_picture(BytesIO(picture(size)))
    found = read(saved(document))
    assert [image.width for image in found.images] == [900] and not found.has_words


def test_a_pdfs_tables_keep_their_cells_and_its_fields_are_read():
    def page(canvas):
        canvas.drawString(400, 780, "No. 17")
        canvas.drawString(72, 780, "Acme Ltd")
        for rows, style, y in (
            (
                [["Item", "Off", "Net"], ["Tent, green,\ntwo berths", "", "90.00"]],
                [("GRID", (0, 0), (-1, -1), 1, "black")],
                680,
            ),
            ([["VAT rate", "20%"], ["Total", "108.00"]], [], 600),
        ):
            table = Table(rows, 120, style=style)
            table.wrapOn(canvas, 0, 0)
            table.drawOn(canvas, 72, y)
        canvas.saveState()
        canvas.rotate(10)
        canvas.drawString(300, 650, "COPY")
        canvas.restoreState()
        canvas.acroForm.textfield(name="payer", tooltip="Paid by", value="Zoë", x=72, y=400)
        canvas.acroForm.textfield(name="unfilled", x=72, y=350)
        canvas.acroForm.checkbox(name="paid", checked=True, x=72, y=300)

    assert [*filter(None, read(pdf(page)).text.splitlines())] == [
        *("Acme Ltd | No. 17", "| Item | Off | Net |", "| Tent, green, two berths |  | 90.00 |"),
        *(
            "VAT rate | 20%",
            "Total | 108.00",
            "[Slanted] COPY",
            "[Field] Paid by (payer): Zoë",
            "[Field] paid: Yes",
        ),
    ]


@pytest.mark.parametrize(("turn", "shifts"), [(90, [0]), (180, [0]), (270, [0]), (0, [0, 0.3, 0.6])])
def test_a_pdf_that_is_turned_overprinted_or_locked_against_copying_keeps_its_figures(turn, shifts):
    def page(canvas):
        canvas.setPageRotation(turn)
        for shift in shifts:
            canvas.drawString(72 + shift, 500 + shift, "Bill in full: 1,100,234.89")

    locked = StandardEncryption("", "owner", canCopy=0, strength=128)
    assert read(pdf(page, encrypt=locked)).text == "Bill in full: 1,100,234.89"


def test_a_large_picture_beside_text_is_told_of_and_a_background_is_not():
    def letter(canvas, height=600):
        canvas.drawImage(ImageReader(BytesIO(picture())), 0, 0, 595, height)
        for line in range(6):
            canvas.drawString(72, 800 - 14 * line, "The receipt that you asked for is below.")

    document = read(pdf(lambda canvas: letter(canvas, 842), letter))
    assert document.text.count("is not shown") == 1 and "page 2" in document.notices[0]


def test_only_a_pdfs_scanned_pages_become_images():
    def stamped(canvas):
        scanned(canvas)
        canvas.drawString(72, 20, "Scanned with a phone")

    data = pdf("Words", scanned, lambda _: None, stamped, scanned)
    document = read(data, pages="")
    assert len(document.images) == 2 and document.has_words
    assert "[Page 4 is a scan]" in document.text and 'See it with pages="5-"' in document.text
    assert (len(read(data, pages="5-").images), read(data, pages="1").images) == (1, ())
    with pytest.raises(Unreadable, match="has 3 scanned pages, and the limit is 2"):
        read(data)
    with pytest.raises(Unreadable, match="has 5 pages, and no page 6"):
        read(data, pages="6")


def test_a_huge_page_is_drawn_at_the_usual_size():
    (image,) = read(raw_pdf(b"0 0 9000 9000 re f", "0 0 200000 100000")).images
    assert 1900 < image.width <= 2000


def test_a_photograph_is_turned_upright_and_scaled_and_a_fax_has_each_page():
    (exif := Image.Exif())[0x0112] = 6
    for size, sent in (((80, 40), (40, 80)), ((8000, 6000), (1500, 2000))):
        (image,) = read(saved(Image.new("L", size), "JPEG", exif=exif)).images
        assert (image.width, image.height) == Image.open(BytesIO(b64decode(image.base64))).size == sent
    fax = picture(format_="TIFF", save_all=True, append_images=[Image.new("1", (50, 50))])
    assert [image.width for image in read(fax).images] == [64, 50]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: pdf("Hidden", encrypt="secret"), "protected by a password"),
        (lambda: OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "protected by a password"),
        (lambda: OLD_OFFICE, "old Office format"),
        (lambda: b"\0\0\0\x18ftypheic", "HEIC"),
        (lambda: pdf("Cut")[:300], "damaged or cut short"),
        (lambda: word("Cut")[:3000], "damaged or cut short"),
        (lambda: picture()[:60], "cannot be read as an image"),
        (lambda: pdf(*["x"] * 501), "has 501 pages, and the limit is 500"),
        (lambda: zipped({"word/document.xml": bytes(100_000_001)}), "unpacks to over 100,000,000 bytes"),
        (lambda: saved(Image.new("1", (7000, 7000)), "PNG"), "over 40,000,000 pixels"),
        (lambda: zipped({"a.txt": "a"}), "zip archive"),
        (word, "holds no text"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(make, cause):
    with pytest.raises((Unreadable, InvalidRequest), match=cause):
        read(make())


def test_a_parser_is_stopped_at_its_limits(monkeypatch):
    endless = raw_pdf(b"0 0 m 595 842 l 0 842 l B\n" * 1_000_000)
    monkeypatch.setattr(reader, "CPU_S", 1)
    with pytest.raises(TooLarge, match=r"slow\.pdf takes over 1 s to read"):
        reader.read_document("slow.pdf", endless, Extent(1), threading.Event())
    monkeypatch.setattr(reader, "CPU_S", 20)
    monkeypatch.setattr(reader, "MEMORY_BYTES", 120_000_000)
    with pytest.raises((TooLarge, InvalidRequest), match="memory"):
        reader.read_document("fat.pdf", endless, Extent(1), threading.Event())


def test_text_from_windows_reads_as_it_was_typed():
    draw = random.Random(2)
    words = [
        "café",
        "£5",
        "€12,50",
        "Müller",
        "São",
        "Ærø",
        "25°C",
        "It’s",
        "“so”",
        "–",
        "è",
        "à",
        "Größe",
        "©",
        "…",
        "id,name",
        "total",
        "order\r\n",
    ]
    for _ in range(200):
        text = " ".join(draw.choices(words, k=draw.randint(1, 9)))
        encoding = draw.choice(("cp1252", "cp1252", "utf-8", "utf-8-sig", "utf-16"))
        assert text_of(text.encode(encoding)) == text.replace("\r\n", "\n")
