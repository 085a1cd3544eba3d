"""Reading files as people save them, and writing ones that no spreadsheet will run."""

import csv
import json
from datetime import date

import pytest
from openpyxl import Workbook, load_workbook

from document_files import workbook
from tuppence.batch.progress import progress_of
from tuppence.batch.reader import read_rows
from tuppence.batch.rows import Row, Template
from tuppence.batch.runner import items_of, scan
from tuppence.batch.writer import writer
from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest

CLEAN = [("007", "Say hi, then; stop"), ("008", 'Two\n"lines"')]
BODY = '007{0}"Say hi, then; stop"\n008{0}"Two\n""lines"""\n'


def read(tmp_path, content, name="in.csv", template=None):
    if content is not None:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    template = Template(template)
    return [
        (row.line, "bad") if row.problem else (row.cell("id"), template.fill(row))
        for row in read_rows(tmp_path / name, template.columns)
    ]


@pytest.mark.parametrize(
    "content",
    [
        *(f"id{each}prompt\n" + BODY.format(each) for each in (",", ";", "\t", "|", ", ")),
        "\ufeffID,Prompt \r\n" + BODY.format(",").replace("\n", "\r\n"),
        "id,prompt\r" + BODY.format(",").replace("\n", "\r"),
        "Prompt\n\nExported on Monday;;\n;;\nid;prompt;\n\n" + BODY.format(";") + ";;\n \n",
        "sep=;\nid;prompt\n" + BODY.format(";") + "id;prompt\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-8-sig"])
def test_a_table_from_windows_is_read(tmp_path, encoding):
    content = "id;prompt\r\n" + f"1;{'plain ' * 500}\r\n" * 100 + "2;Zoë’s 5 € à 17h\r\n"
    assert read(tmp_path, content.encode(encoding))[-1] == ("2", "Zoë’s 5 € à 17h")


def test_totals_and_units_are_no_tasks_and_the_user_is_told(tmp_path):
    (tmp_path / "in.csv").write_text("```csv\nitem,note,net\n,,$\nTotal,fuel,5\nTotal,,5.00\n```\n")
    told = []
    assert [row.line for row in read_rows(tmp_path / "in.csv", ["net"], tell=told.append)] == [4]
    assert [line.split()[1] for line in told] == ["3", "5"] and "a row of totals" in told[1]


def test_a_supplier_named_total_is_no_row_of_totals(tmp_path):
    (tmp_path / "in.csv").write_text(
        "who,on,net,note\nTotal,,45,\nAcme,,5,\nSubtotal,,50,\nTotal,2026-03-04,9,\n"
    )
    assert [row.line for row in read_rows(tmp_path / "in.csv", ["net"])] == [2, 3, 5]


def test_a_workbooks_figures_can_be_summed_and_its_long_numbers_keep_their_digits(tmp_path):
    answer = {"total": 12.5, "account": 12345678901234567, "code": "007", "paid": True}
    with writer(tmp_path / "out.xlsx", [], [*answer], of_files=True) as write:
        write("a", Row(1), {"status": "done", "answer": json.dumps(answer)})
    assert [*load_workbook(tmp_path / "out.xlsx").active.values][1][1:5] == (
        12.5,
        "12345678901234567",
        "007",
        "true",
    )


def test_in_a_single_column_a_comma_is_text(tmp_path):
    assert read(tmp_path, 'prompt\nOne, two; three\n"Four, five"\n') == [
        (None, "One, two; three"),
        (None, "Four, five"),
    ]


def test_a_bad_row_is_numbered_and_takes_no_other_with_it(tmp_path):
    content = 'id,prompt\n1,"never closed\n2,fine\n3,one, too many\n4,"also fine"\n'
    assert read(tmp_path, content) == [(2, "bad"), ("2", "fine"), (4, "bad"), ("4", "also fine")]
    lines = '{"ID": 7, "Prompt": "a"}\n\n[1]\n{"prompt": \n{"id": "007", "prompt": "b"}'
    assert read(tmp_path, lines, "in.jsonl") == [(7, "a"), (3, "bad"), (4, "bad"), ("007", "b")]


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ("id;text\n1;a\n", "in.csv", "no heading 'prompt'; its headings seem to be id, text"),
        ("prompt,Prompt\na,b\n", "in.csv", "two columns"),
        ("prompt\nЗдравствуйте\n".encode("cp1251"), "in.csv", "not UTF-8"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "in.xlsx", "old Office format"),
        ("", "in.csv", "it is empty"),
        ("prompt\na\n", "in.xlsx", "not a whole xlsx"),
        ("prompt\na\n", "in.xls", "should end in"),
        (None, "in.csv", "cannot be read"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, content, name, cause):
    with pytest.raises(InvalidRequest, match=cause):
        read(tmp_path, content, name)


def test_a_template_takes_headings_in_any_spelling_and_a_cell_stays_text(tmp_path):
    content = "Order ID,note\n007,{order id}\n"
    assert read(tmp_path, content, template='{order_id}: {{ NOTE }} as {"a": 1}') == [
        (None, '007: {order id} as {"a": 1}')
    ]


def test_a_workbooks_cells_read_as_they_are_shown(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Orders")
    for row in (
        ["A title"],
        [],
        ["Id", "due", "off"],
        [7, date(2026, 2, 1), 0.15],
        [8.0, "=NO.SUCH(A1)", 1],
    ):
        sheet.append(row)
    sheet["A4"].number_format, sheet["C4"].number_format = "000", "0%"
    sheet["B4"].number_format = "mm-dd-yy"
    book.save(tmp_path / "in.xlsx")
    assert read(tmp_path, None, "in.xlsx", "{due} {off}") == [("007", "2026-02-01 15%"), (5, "bad")]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(InvalidRequest, match="choose one with --sheet"):
        read(tmp_path, None, "in.xlsx", "{due}")


def test_merged_cells_fill_their_rows_and_hidden_rows_are_not_run(tmp_path):
    def arrange(sheet):
        for cells in ("A1:D1", "B2:C2", "B3:C4"):
            sheet.merge_cells(cells)
        sheet.row_dimensions[5].hidden = True

    rows = (["Stock"], ["id", "shop", None, "note"], [1, "Leeds", None, "=A3*4"], [2], [3, "Old", None, "x"])
    (tmp_path / "in.xlsx").write_bytes(workbook(*rows, then=arrange))
    told = []
    assert [row.cells for row in read_rows(tmp_path / "in.xlsx", ["shop"], tell=told.append)] == [
        {"id": "1", "shop": "Leeds", "note": "4"},
        {"id": "2", "shop": "Leeds", "note": ""},
    ]
    assert "1 hidden row left out" in told[0]


def test_a_cost_is_a_number_in_a_workbook_and_has_no_exponent_in_text(tmp_path):
    for name in ("out.xlsx", "out.csv"):
        with writer(tmp_path / name, []) as write:
            write("a", Row(1), {"status": "done", "cost_usd": "0.000000222"})
    assert (
        dict(zip(*load_workbook(tmp_path / "out.xlsx").active.values, strict=True))["cost_usd"] == 0.000000222
    )
    assert '"0.000000222"' in (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.jsonl"])
def test_no_cell_that_is_written_is_a_formula(tmp_path, name):
    with writer(path := tmp_path / name, ["id", "=status", "status"]) as write:
        write(
            "007",
            Row(2, {"=status": "@SUM(1)", "status": "-5"}),
            {"status": "done", "answer": "=1+1\x00\u2028"},
        )
    if name.endswith("jsonl"):
        assert [*map(json.loads, path.read_text().splitlines())] == [
            {"id": "007", "status": "done", "answer": "=1+1\x00\u2028"}
        ]
    elif name.endswith("xlsx"):
        cells = [cell for row in load_workbook(path).active for cell in row if cell.value]
        assert {cell.data_type for cell in cells} == {"s"} and "007" in [cell.value for cell in cells]
    else:
        with path.open(newline="") as file:
            head, row = csv.reader(file, delimiter="\t" if "tsv" in name else ",")
        assert head[:4] == ["id", "'=status", "status", "tuppence_status"]
        assert row[:5] == ["007", "'@SUM(1)", "-5", "done", "'=1+1\x00\u2028"]


def test_only_the_missing_headings_are_named(tmp_path):
    (tmp_path / "in.csv").write_text("id,Body\n1,a\n")
    with pytest.raises(InvalidRequest, match="no heading 'subject'; "):
        next(read_rows(tmp_path / "in.csv", ["subject", "body"]))


def test_a_survey_counts_every_bad_row_and_lists_the_first(tmp_path):
    rows = [Row(1, {"prompt": "Hi"}), *(Row(line, problem="it is torn") for line in range(2, 32))]
    with progress_of(Home(tmp_path), tmp_path / "out.csv", fresh=False) as progress:
        found = scan(items_of(rows, Template(None), {}, progress), progress)
    assert (found.to_run, found.bad) == (1, 30)
    assert found.problems == [f"line {line}: it is torn" for line in range(2, 22)]
