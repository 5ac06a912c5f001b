import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from workspaces import write_csv

from pipeline.config import Source
from pipeline.datasets import limits
from pipeline.datasets.dates import read_dates
from pipeline.datasets.readers.cells import read_file
from pipeline.datasets.readers.table import classified
from pipeline.datasets.rows import join_text
from pipeline.errors import UserError

ROWS = [
    ("Café owners say “no”, again; costs rise €5", "0"),
    ('He said "never" twice', "1"),
    ("Two lines\nin one cell", "0"),
    ("=SUM(A1) is plain text", "1"),
]
EXPECTED = [(text, "fake" if label == "0" else "real") for text, label in ROWS]


def read(path, **flags):
    source = Source(**{"text": ["text"], "label": "label", "fake": ["0"], "real": ["1"]} | flags)
    return [
        (row.problem or row.text, row.labels["label"])
        for row in classified(list(read_file(path, source, None)), source)
    ]


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encodings_delimiters_and_line_ends(tmp_path, encoding, delimiter, newline):
    rows = [(text.replace("\n", newline).replace(" ", "\xa0", 1), label) for text, label in ROWS]
    assert (
        read(write_csv(tmp_path / "a.csv", rows, encoding=encoding, delimiter=delimiter, lineterminator=newline))
        == EXPECTED
    )


def test_title_rows_empty_rows_and_a_loosely_typed_header(tmp_path):
    rows = [
        ["Export of posts, March"],
        ["text"],
        [],
        [" Label ", "TEXT", ""],
        *([label, text] for text, label in ROWS),
        ["", ""],
    ]
    assert read(write_csv(tmp_path / "a.csv", rows, header=None, delimiter=";")) == EXPECTED
    assert read(workbook(tmp_path / "a.xlsx", notes=[["About"]], data=rows)) == EXPECTED


def test_other_formats(tmp_path):
    frame = pl.DataFrame({"text": [text for text, _ in ROWS], "label": [float(label) for _, label in ROWS]})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.cast({"label": pl.Boolean}).write_ndjson(tmp_path / "a.jsonl")
    workbook(tmp_path / "a.xlsx", only=[frame.columns, *frame.rows()])
    (tmp_path / "a.json").write_text(json.dumps(frame.to_dicts(), indent=1))
    for name in ("a.parquet", "a.jsonl", "a.xlsx", "a.json"):
        assert read(tmp_path / name) == EXPECTED


def test_columns_by_number_with_and_without_a_header(tmp_path):
    for header in (None, ("text", "label")):
        assert read(write_csv(tmp_path / "a", ROWS * 10, header), text=["1"], label="2") == EXPECTED * 10


@pytest.mark.parametrize(("fake", "real"), [("0.0", "1,0"), ("FALSE", "True"), (" 0", "'1"), ("0e+00", "1.00E+00")])
def test_labels_as_typed(tmp_path, fake, real):
    rows = [(text, fake if label == "0" else real) for text, label in ROWS]
    assert read(write_csv(tmp_path / "a.csv", rows)) == EXPECTED


def test_stray_quotes_swallow_no_row(tmp_path):
    texts = ['"Open and never closed', "plain", '"Quoted" then more', 'ends in one"', '5" disk']
    (tmp_path / "a.tsv").write_text("label\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    assert [text for text, _ in read(tmp_path / "a.tsv")] == texts
    (tmp_path / "a.csv").write_text('text,label\n"Open and never closed,1\n"a, b",0\n"x "y" z, w",1\n')
    assert read(tmp_path / "a.csv") == [('"Open and never closed', "real"), ("a, b", "fake"), ('x "y" z, w', "real")]


@pytest.mark.parametrize("delimiter", ",\t")
@pytest.mark.parametrize("closed_at", [1, 2, 7])
def test_two_stray_quotes_are_not_a_pair(tmp_path, delimiter, closed_at):
    texts = ['"Opened', *(f"plain {row}" for row in range(9))]
    texts[closed_at] += ' of 6"'
    rows = [("text", "label"), *((text, str(row % 2)) for row, text in enumerate(texts))]
    (tmp_path / "a.csv").write_text("".join(delimiter.join(row) + "\n" for row in rows))
    assert [text for text, _ in read(tmp_path / "a.csv")] == texts


def test_a_cell_whose_lines_each_hold_a_comma_stays_whole(tmp_path):
    rows = [("Well, yes\nthen, no\nand so on", "0"), ("plain", "1")]
    assert [text for text, _ in read(write_csv(tmp_path / "a.csv", rows))] == [text for text, _ in rows]


def test_a_row_that_cannot_be_read_is_named_and_the_rest_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FIELD_CHARACTERS", 300_000)
    (tmp_path / "a.csv").write_text(f"label,text\n1,one, two\n0,{'x' * 200_000}\n1,{'x' * 300_001}\n")
    first, second, third = (text for text, _ in read(tmp_path / "a.csv"))
    assert "more cells than columns" in first and len(second) == 200_000 and "over 300,000" in third


def test_one_column_keeps_its_commas(tmp_path):
    (tmp_path / "a.csv").write_text('text\none, two\n"three, four"\nfive; six\n')
    assert [text for text, _ in read(tmp_path / "a.csv", label=None, fake=[])] == [
        "one, two",
        "three, four",
        "five; six",
    ]


@given(
    st.lists(st.text(st.sampled_from("ab ,;|\"\t\n'é中\\"), min_size=1).filter(str.strip), min_size=1, max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_any_text_survives_a_round_trip(tmp_path_factory, texts, delimiter, encoding):
    path = write_csv(
        tmp_path_factory.getbasetemp() / "any.csv",
        [(text, "1") for text in texts],
        encoding=encoding,
        delimiter=delimiter,
    )
    assert read(path) == [(join_text([text]), "real") for text in texts]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"\n\n", "is empty"),
        ("a.csv", b"txt,label\na,1\n", "no column 'text'. Did you mean 'txt'.*txt, label"),
        ("a.csv", b"text,Text ,label,text\na,b,1,c\n", "Columns 1 and 4"),
        ("a.csv", b"text,label\na,maybe\n", "a.csv:2: the label 'maybe'"),
        ("a.csv", "text,label\n".encode("utf-16-le"), "--encoding"),
        ("a.xlsx", b"not a workbook", "not a readable workbook"),
        ("a.parquet", b"PAR1 cut off", "not a readable Parquet"),
    ],
)
def test_bad_files_are_refused_by_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


def test_two_sheets_that_fit_are_not_guessed_between(tmp_path):
    path = workbook(tmp_path / "a.xlsx", old=[("text", "label"), ("x", 1)], new=[("text", "label"), *ROWS])
    with pytest.raises(UserError, match=r"old, new.*--sheet"):
        read(path)
    assert read(path, sheet="new") == EXPECTED


def test_dates():
    def days(*values):
        return [date[:10] for date in read_dates(values, [f"a.csv:{line}" for line in range(len(values))])]

    assert days("01/02/2024", "25/02/2024") == ["2024-02-01", "2024-02-25"]
    assert days("45322") == ["2024-01-31"]
    assert days("01/02/2024", "02/25/2024") == ["2024-01-02", "2024-02-25"]
    assert days("2024-01-02", "March 3, 2024", "1704153600") == ["2024-01-02", "2024-03-03", "2024-01-02"]
    with pytest.raises(UserError, match=r"a\.csv:0.*day first or month first"):
        days("01/02/2024", "03/04/2024")
    for values in (("2024-01-02", "soon"), ("25/02/2024", "02/25/2024")):
        with pytest.raises(UserError, match="not a date like the others"):
            days(*values)
    same_day = ["1704153600.0", "1704153600000", "1.7041536E+09", "20240102", "2-Jan-24", "2024年1月2日"]
    same_day += ["Tue Jan 02 10:00:00 +0000 2024", "January 2, 2024 10:00 PDT", "2024/01/02 10:00"]
    assert days(*same_day, "1/2/24", "1/25/24") == ["2024-01-02"] * (len(same_day) + 1) + ["2024-01-25"]
    assert days("99/01/31 10:00", "01/02/03") == ["1999-01-31", "2001-02-03"]
    assert days("24年1月31日", "31.01.2024") == ["2024-01-31"] * 2
    for values in (("24/01/31", "24/02/01", "23/12/15"), ("31/01/24", "01/02/24", "15/12/23")):
        assert days(*values) == ["2024-01-31", "2024-02-01", "2023-12-15"]
    with pytest.raises(UserError, match=r"a\.csv:0.*year first or last"):
        days("24/01/31", "24/02/25")
    for value in ("Jan 5", "Feb 29", "5/13", "10:30"):
        with pytest.raises(UserError, match=r"a\.csv:1.*has no year"):
            days("2024-01-02", value)
