"""Twenty made-up invoices (PDF, Word and Excel) become one table, by `tuppence batch` on the real service.

benchmarks/invoices.py [--model ID] [--url http://127.0.0.1:8080/v1] [--simulated] [--keep FOLDER]
"""

import argparse
import csv
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
sys.path.append(str(Path(__file__).parent.parent / "tests" / "service"))

import docx
from openpyxl import Workbook
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Table

from harness import BIN, Service
from tuppence.local.embedded.config import EmbeddedConfig
from tuppence.testing import Say, SimulatedProvider

INVOICES = 20
FIELDS = {
    "supplier": {"type": "string", "description": "The company that sent the invoice"},
    "invoice_number": {"type": "string"},
    "date": {"type": "string", "description": "The date of issue, as YYYY-MM-DD"},
    "currency": {"enum": ["GBP", "EUR", "USD"]},
    "total": {"type": "number", "description": "The amount to pay, with tax"},
}
SCHEMA = {"type": "object", "properties": FIELDS, "required": [*FIELDS], "additionalProperties": False}
SUPPLIERS = (
    "Fell & Tarn Ltd",
    "Zeltbau Müller GmbH",
    "Blue Mesa Rope Co.",
    "Café Équipement SARL",
    "Northgate Print",
)
GOODS = ("Tent, two berths", "Sleeping bag", "Rope, 30 m", "Gas stove", "Head torch", "Map case", "Carriage")
SYMBOLS = {"GBP": "£", "EUR": "€", "USD": "$"}
DATES = {"%Y-%m-%d": "yyyy-mm-dd", "%d %B %Y": "dd mmmm yyyy", "%b %d, %Y": "mmm dd, yyyy"}
CUSTOMER = "Bill to: The Camping Shop"


@dataclass(frozen=True)
class Invoice:
    supplier: str
    number: str
    issued: date
    currency: str
    lines: list[tuple[str, int, Decimal]]
    date_form: str
    labels: tuple[str, str, str]

    @property
    def net(self):
        return sum(units * price for _, units, price in self.lines)

    @property
    def total(self):
        return self.net * Decimal("1.2")

    def money(self, amount):
        return f"{SYMBOLS[self.currency]}{amount:,.2f}"

    def facts(self):
        due = self.issued + timedelta(30)
        return [[self.labels[0], self.number], [self.labels[1], self.issued], ["Pay by", due]]

    def written_facts(self):
        return [
            [label, f"{each:{self.date_form}}" if isinstance(each, date) else each]
            for label, each in self.facts()
        ]

    def table(self):
        rows = [
            [name, str(units), self.money(price), self.money(units * price)]
            for name, units, price in self.lines
        ]
        return [["Item", "Qty", "Price", "Amount"], *rows]

    def sums(self):
        amounts = (self.net, self.total - self.net, self.total)
        return [*zip(("Subtotal", "Tax 20%", self.labels[2]), map(self.money, amounts), strict=True)]

    def truth(self):
        values = (self.supplier, self.number, self.issued.isoformat(), self.currency, float(self.total))
        return dict(zip(FIELDS, values, strict=True))


def made_up(draw):
    prices = (Decimal(draw.randrange(100, 6000)) / 20 for _ in GOODS)
    return Invoice(
        draw.choice(SUPPLIERS),
        draw.choice(("INV-{:04}", "2026/{}", "00{}")).format(draw.randrange(100, 9999)),
        date(2026, 1, 1) + timedelta(draw.randrange(330)),
        draw.choice([*SYMBOLS]),
        [(name, draw.randint(1, 9), next(prices)) for name in draw.sample(GOODS, draw.randint(1, 5))],
        draw.choice([*DATES]),
        (
            draw.choice(("Invoice no.", "Invoice number", "Invoice #")),
            draw.choice(("Date", "Issued", "Invoice date")),
            draw.choice(("Total", "Amount due", "Total to pay")),
        ),
    )


def write_pdf(path, invoice, style):
    """With a ruled table; with none; or as a filled form whose sums are on a second page."""
    canvas = Canvas(str(path))

    def put(rows, x, top, *rules):
        table = Table(rows, style=rules)
        table.drawOn(canvas, x, top - table.wrapOn(canvas, 0, 0)[1])

    canvas.drawString(60, 780, invoice.supplier)
    canvas.drawString(60, 720, CUSTOMER)
    if style == 2:
        for at, (label, value) in enumerate(invoice.written_facts()):
            canvas.acroForm.textfield(value, name=f"f{at}", tooltip=label, x=360, y=770 - 24 * at, height=20)
    else:
        put(invoice.written_facts(), 360, 795)
    put(invoice.table(), 60, 660, *[("GRID", (0, 0), (-1, -1), 0.5, "black")] * (style == 0))
    if style == 2:
        canvas.showPage()
    put(invoice.sums(), 300, 480)
    canvas.save()


def write_word(path, invoice, style):
    """With the supplier in the heading, in the header or in the footer."""
    document = docx.Document()
    section = document.sections[0]
    heading = document.add_heading("" if style == 0 else "Invoice")
    (heading, section.header.paragraphs[0], section.footer.paragraphs[0])[style].text = invoice.supplier
    document.add_paragraph(CUSTOMER)
    for label, value in invoice.written_facts():
        document.add_paragraph(f"{label}: {value}")
    table = document.add_table(0, 4)
    for row in invoice.table():
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    for label, amount in invoice.sums():
        cells = table.add_row().cells
        cells[0].merge(cells[2]).text, cells[3].text = label, amount
    document.save(path)


def write_workbook(path, invoice, style):
    """Its sums are formulas with no stored value. It may have a hidden row, or its terms on a first sheet."""
    sheet = (book := Workbook()).active
    sheet.title = "Invoice"
    for row in ([invoice.supplier], [CUSTOMER], *invoice.facts(), [], invoice.table()[0]):
        sheet.append(row)
    sheet.merge_cells("A1:D1")
    sheet["B4"].number_format = sheet["B5"].number_format = DATES[invoice.date_form]
    for at, line in enumerate(invoice.lines, 8):
        sheet.append([*line, f"=B{at}*C{at}"])
    sums = (f"=SUM(D8:D{at})", f"=D{at + 1}*0.2", f"=D{at + 1}+D{at + 2}")
    for (label, _), formula in zip(invoice.sums(), sums, strict=True):
        sheet.append([label, None, None, formula])
    for row in sheet["C8" : f"D{at + 3}"]:
        for cell in row:
            cell.number_format = f'"{SYMBOLS[invoice.currency]}"#,##0.00'
    if style == 1:
        sheet.append(["Total last month", None, None, 999])
        sheet.row_dimensions[sheet.max_row].hidden = True
    if style == 2:
        book.create_sheet("Terms", 0).append(["Payment within 30 days. Late payment costs 2% a month."])
    book.save(path)


def make_folder(folder):
    draw, invoices = random.Random(0), {}
    writers = (("pdf", write_pdf), ("docx", write_word), ("xlsx", write_workbook))
    folder.mkdir()
    for number in range(INVOICES):
        suffix, write = writers[number % 3]
        invoice = invoices[name := f"{number + 1:02}.{suffix}"] = made_up(draw)
        write(folder / name, invoice, number // 3 % 3)
    return invoices


def knows_what_it_is_shown(invoices):
    """A simulated model, right about each field whose value reached it. It measures the readers alone."""

    def respond(request):
        text = "\n".join(request.user_texts)
        invoice = next(each for name, each in invoices.items() if f'"{name}"' in text)
        shown = (
            invoice.supplier,
            invoice.number,
            invoice.written_facts()[1][1],
            *[invoice.money(invoice.total)] * 2,
        )
        fields = zip(invoice.truth().items(), shown, strict=True)
        return Say(json.dumps({name: value for (name, value), seen in fields if seen in text}))

    return respond


def is_right(found, true):
    if not isinstance(true, float):
        return found.strip().rstrip(".").casefold() == true.rstrip(".").casefold()
    try:
        return Decimal(found) == Decimal(str(true))
    except InvalidOperation:
        return False


def report(invoices, rows):
    right, files = Counter(), Counter()
    for row in rows:
        truth, kind = invoices[row["file"]].truth(), row["file"].partition(".")[2]
        wrong = {name: row[name] for name in FIELDS if not is_right(row[name], truth[name])}
        print(row["file"], row["status"], wrong or "right", row["reason"][:100])
        for group in (kind, "all"):
            files[group] += 1
            right.update((group, name) for name in [*(FIELDS.keys() - wrong), *["whole"] * (not wrong)])
    print(f"\n| | Files | {' | '.join(FIELDS)} | All five |\n{'|---' * (len(FIELDS) + 3)}|")
    for group in ("pdf", "docx", "xlsx", "all"):
        counts = (files[group], *(right[group, name] for name in (*FIELDS, "whole")))
        print(f"| {group} | {' | '.join(map(str, counts))} |")
    print(
        f"\n{sum(right['all', name] for name in FIELDS)} of {len(FIELDS) * len(invoices)} fields are right."
    )


def config_for(options, invoices, stack):
    if options.simulated:
        return stack.enter_context(
            SimulatedProvider(knows_what_it_is_shown(invoices))
        ).config(), "a simulated model"
    if options.url:
        provider = {"api": "openai-chat", "base_url": options.url, "dialect": "llamacpp"}
        model = {"provider": "own", "id": options.model, "context_tokens": 8192}
        config = {"providers": {"own": provider}, "models": {"own": model}, "tiers": {"local": ["own"]}}
        return config, f"{options.model} at {options.url}"
    name, _, quantize = (EmbeddedConfig().model if options.model == "default" else options.model).partition(
        ":"
    )
    # No paid tier, so that a key in the environment is not spent.
    config = {"embedded": {"model": name, "quantize": quantize or None}, "tiers": {"local": ["embedded"]}}
    return config, f"{name} {quantize}".strip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default", help="an embedded model as NAME[:Q4K], or the server's")
    parser.add_argument("--url", help="an OpenAI-compatible server of your own")
    parser.add_argument("--simulated", action="store_true", help="try the readers with no real model")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="copy the invoices and the table here")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        invoices, out = make_folder(post := folder / "invoices"), post / "table.csv"
        (schema := post / "schema.json").write_text(json.dumps(SCHEMA))
        config, model = config_for(options, invoices, stack)
        service = stack.enter_context(Service(folder, config, tools=None)).up()
        started = time.monotonic()
        command = [BIN / "tuppence", "batch", post, "--schema", schema, "--out", out, "--yes"]
        subprocess.run(command, env=service.env, check=False)
        with out.open(encoding="utf-8", newline="") as file:
            report(invoices, [*csv.DictReader(file)])
        print(f"Read by {model}, in {time.monotonic() - started:.0f} s.")
        if options.keep:
            shutil.copytree(post, options.keep, dirs_exist_ok=True)
        service.home.log.unlink()


if __name__ == "__main__":
    main()
