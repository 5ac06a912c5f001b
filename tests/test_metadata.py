"""`--column` and `--slice`, from the file to the item table and the audit."""

import json
import random
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_dataset_life import untracked  # noqa: F401
from test_public_layouts import items_of, liar, weibo
from workspaces import FILLER, posts, write_csv

from pipeline.config import Source
from pipeline.datasets.column_shortcuts import telling_columns
from pipeline.datasets.readers.cells import read_file
from pipeline.items.columns import as_number, column_kind, tidy_cells
from pipeline.items.dataset import Dataset

DRAW = random.Random(0)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("category", lambda: DRAW.choice(FILLER)),
        ("category", lambda: str(DRAW.randint(1, 5))),
        ("category", lambda: f"{DRAW.choice(FILLER[:20])}, {DRAW.choice(FILLER[20:25])}"),
        ("category", lambda: f"May {DRAW.randint(1, 9)}, {DRAW.randint(2015, 2017)}"),
        ("list", lambda: "; ".join(DRAW.sample(FILLER[:20], DRAW.randint(1, 3)))),
        ("number", lambda: f"{DRAW.randrange(10**6):,}"),
        ("number", lambda: f"{DRAW.random():.2f}".replace(".", ",")),
        ("url", lambda: f"{DRAW.choice(['', 'https://www.'])}{DRAW.choice(FILLER)}.org/a,{DRAW.random()}"),
        ("text", lambda: " ".join(DRAW.sample(FILLER, 5))),
        ("text", lambda: "".join(DRAW.sample("今天记者报道谣言转发微博新闻", 9))),
    ],
)
def test_a_columns_kind(kind, value):
    assert column_kind([[value()] for _ in range(300)] + [[], ["n/a"], ["other"]]) == kind


@pytest.mark.parametrize(
    ("kind", "spellings", "tidy"),
    [
        ("category", [["New  York "], ["new york"], ["NEW\xa0YORK"]], ["new york"]),
        ("category", [["2024-01-31"], ["2024-01-31 00:00:00"]], ["2024-01-31"]),
        ("category", [["1265300000000000001"]], ["1265300000000000001"]),
        ("category", [[], ["N/A"], ["null"]], []),
        ("list", [["Tax, jobs"], ["tax", "Jobs"], ["tax|jobs|"]], ["tax", "jobs"]),
        ("number", [["1,200.5"], ["1200.50"], ["1.200,5"], ["1 200,5"], ["$1200.5"], ["1.2005E+03"]], ["1200.5"]),
        ("number", [["1.2K"], ["1,2 k"], ["0.0012M"], ["1200"]], ["1200"]),
        ("url", [["https://WWW.Example.org:443/a?b"], ["example.org"], ["http://me@example.org/"]], ["example.org"]),
    ],
)
def test_every_spelling_of_a_cell_is_tidied_alike(kind, spellings, tidy):
    assert tidy_cells(spellings, kind) == [tidy] * len(spellings)


@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_are_read_as_they_are_written(cents, marks):
    assert as_number(f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))) == cents / 100


@given(st.lists(st.lists(st.text() | st.text("0123456789.,e-% "), max_size=2)))
def test_any_cells_have_a_kind_and_are_tidied_alone(cells):
    kind = column_kind(cells)
    assert tidy_cells(cells, kind) == [tidy_cells([cell], kind)[0] for cell in cells]


def cells_of(workspace, name):
    workspace.stage("prepare", name)
    return {column: cells.to_list() for column, cells in Dataset.load(name).slices.items()}


@pytest.mark.usefixtures("untracked")
def test_every_form_of_table_gives_the_same_columns(workspace, tmp_path):
    rows = [
        {"text": text, "label": label, "tags": FILLER[item % 5 : item % 7], "shares": item * 1.5 if item % 9 else None}
        | {"paid": item % 2 == 0, "day": datetime(2024, 1, 1 + item % 9), "note": "x"}
        for item, (text, label) in enumerate(posts(60))
    ]
    table = pl.DataFrame(rows)
    flat = table.with_columns(pl.col("tags").list.join(", "))
    table.write_parquet(tmp_path / "a.parquet")
    table.write_ndjson(tmp_path / "a.jsonl")
    flat.write_excel(tmp_path / "a.xlsx")
    flat.write_csv(tmp_path / "a.csv", separator=";", decimal_comma=True, datetime_format="%F")
    expected = {
        "tags": [row["tags"] for row in rows],
        "shares": [[f"{row['shares']:g}"] if row["shares"] else [] for row in rows],
        "paid": [[str(row["paid"]).lower()] for row in rows],
        "day": [[f"{row['day']:%F}"] for row in rows],
    }
    for file in tmp_path.glob("a.*"):
        flags = ["--column", "tags", "--column", "shares", "--slice", "paid", "--slice", "day"]
        assert "Columns left unread: 'note'." in workspace.add("mine", file, "--replace", *flags)
        found = cells_of(workspace, "mine")
        assert {name: tidy_cells(cells, column_kind(cells)) for name, cells in found.items()} == expected
        assert list(Dataset.load("mine").contents.columns) == ["tags", "shares"]


@pytest.mark.parametrize(
    ("other", "delimiter", "meant"),
    [
        ("7", ",", ["1234", "1.234"]),
        ("0,5", ",", ["1.234", "1234"]),
        ("7", ";", ["1.234", "1234"]),
        ("0.5", ";", ["1234", "1.234"]),
    ],
)
def test_the_column_says_which_mark_is_the_decimal_point(tmp_path, other, delimiter, meant):
    rows = [("a", "1,234"), ("b", "1.234"), ("c", other)]
    file = write_csv(tmp_path / "a.csv", rows, ("text", "size"), delimiter=delimiter)
    cells = [row.columns["size"] for row in read_file(file, Source(text=["text"], column=["size"]), None)]
    assert tidy_cells(cells[:2], "number") == [[number] for number in meant]


@pytest.mark.usefixtures("untracked")
def test_a_batch_may_lack_a_column_and_a_column_may_be_named_later(workspace, tmp_path):
    rows = [(*row, f"site {item % 3}", f"desk {item % 2}") for item, row in enumerate(posts(60))]
    workspace.add("mine", write_csv(tmp_path / "a.csv", rows, ("text", "label", "site", "desk")), "--column", "site")
    more = write_csv(tmp_path / "b.csv", [(*posts(1, 1)[0], "de"), (rows[1][0], "real", "")], ("text", "label", "land"))
    assert "b.csv has no column 'site'" in workspace.add("mine", more, "--append", "--slice", "land")
    splits = items_of(workspace, "mine")["split"]
    workspace.veriview("add", "mine", "--append", "--column", "desk", "--slice", "Site")
    source = workspace.params.sources["mine"]
    assert (source.column, source.slice) == (["desk"], ["site", "land"])
    assert {name: cells[-3:] for name, cells in cells_of(workspace, "mine").items()} == {
        "desk": [["desk 1"], [], ["desk 1"]],
        "site": [["site 2"], [], ["site 1"]],
        "land": [[], ["de"], []],
    }
    assert items_of(workspace, "mine")["split"].equals(splits)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--column", "Label"], "each row's label"),
        (["--column", "2"], "each row's label"),
        (["--id", "user.id", "--slice", "user.id"], "each row's id"),
        (["--split", "part", "--column", "part"], "each row's split"),
        (["--column", "user"], "holds objects.*user.id, user.name"),
        (["--column", "user.nam"], "No file.*Did you mean 'user.name'"),
    ],
)
@pytest.mark.usefixtures("untracked")
def test_columns_that_cannot_be_read(workspace, tmp_path, flags, message):
    rows = [(*row, "train", json.dumps({"id": item, "name": "a"})) for item, row in enumerate(posts(60))]
    with pytest.raises(SystemExit, match=message):
        workspace.add("mine", write_csv(tmp_path / "a.csv", rows, ("text", "label", "part", "user")), *flags)


@pytest.mark.usefixtures("untracked")
def test_public_layouts(workspace, tmp_path):
    said = workspace.veriview("add", "liar", liar(tmp_path / "liar"), "--column", "subject")
    assert "unread: 'speaker', 'job', 'state', 'party', 'context'." in said
    workspace.veriview("add", "liar", "--append", "--slice", "speaker", "--slice", "context")
    found = {name: cells[0] for name, cells in cells_of(workspace, "liar").items()}
    assert found == {"subject": ["tax"], "speaker": ["speaker"], "context": []}
    for name in ("9", "pants_on_fire_counts"):
        with pytest.raises(SystemExit, match="include the ruling on the statement itself"):
            workspace.veriview("add", "liar", "--append", "--column", name)
    workspace.veriview("add", "weibo", weibo(tmp_path / "weibo"), "--slice", "user")
    assert cells_of(workspace, "weibo") == {"user": [["user"]] * 120}


@pytest.mark.usefixtures("untracked")
def test_a_column_that_gives_the_label_away_is_named_and_git_gets_no_value(workspace, tmp_path):
    for seed, name in enumerate(("Fake", "True")):
        rows = [(text, f"secret{seed}{item % 4}") for item, (text, _) in enumerate(posts(50, seed))]
        write_csv(tmp_path / f"isot/{name}.csv", rows, ("title", "subject"))
    said = workspace.veriview("add", "isot", tmp_path / "isot", "--column", "subject")
    assert "Shortcut: The column 'subject' gives the label away" in said and "secret" in said
    workspace.stage("prepare", "isot")
    facts = Dataset.load("isot").facts
    tracked = json.dumps([facts["tracked_audit"], facts["unquoted_findings"], workspace.params.model_dump()])
    assert "'subject' gives the label away" in tracked and "secret" not in tracked


@pytest.mark.parametrize(
    ("cell", "alarms"),
    [
        (lambda item, fake: [str(DRAW.random() + fake)], 1),
        (lambda item, fake: [f"https://checker.org/{item}"] if fake else [], 1),
        (lambda item, fake: [*DRAW.sample(FILLER, 2), "debunked" if fake else "sport"], 1),
        (lambda item, fake: [f"post {item}"], 0),
        (lambda item, fake: ["same"], 0),
        (lambda item, fake: [str(fake != (DRAW.random() < 0.25))], 0),
    ],
)
def test_only_a_column_that_nearly_gives_the_label_is_an_alarm(cell, alarms):
    rows = [(cell(item, item % 4 == 0), "real" if item % 4 else "fake") for item in range(800)]
    items = pl.DataFrame(rows, {"metadata:it": pl.List(str), "label": str}, orient="row")
    assert len(list(telling_columns(items, ["it"], ["label"]))) == alarms


def test_what_predict_added_is_not_offered_as_a_column(workspace, tmp_path):
    rows = [(*row, "web", "fake", 0.9) for row in posts(60)]
    file = write_csv(tmp_path / "scored.csv", rows, ("text", "label", "desk", "prediction", "probability"))
    assert "Columns left unread: 'desk'." in workspace.add("mine", file)
