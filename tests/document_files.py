"""PDF, Word, Excel and image files, made as the programs that people use make them."""

from base64 import b64encode
from io import BytesIO

import docx
from openpyxl import Workbook
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas


def attached(name, data):
    return {"name": name, "content_base64": b64encode(data).decode()}


def saved(thing, *arguments, **options):
    thing.save(file := BytesIO(), *arguments, **options)
    return file.getvalue()


def picture(size=(64, 48), colour="red", format_="PNG", **options):
    return saved(Image.new("RGB", size, colour), format_, **options)


def scanned(canvas):
    canvas.drawImage(ImageReader(BytesIO(picture())), 0, 0, 595, 842)


def pdf(*pages, **options):
    """Each page is a line of text, or a function that draws on it."""
    canvas = Canvas(file := BytesIO(), **options)
    for page in pages:
        page(canvas) if callable(page) else canvas.drawString(72, 720, page)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def word(*paragraphs):
    document = docx.Document()
    for paragraph in paragraphs:
        document.add_paragraph(paragraph)
    return saved(document)


def workbook(*rows, then=lambda sheet: None):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    then(book.active)
    return saved(book)
