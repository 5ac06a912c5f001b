"""The review table and the output of `predict --ask`, on their way back through `add --append`."""

import polars as pl
import pytest
from test_dataset_life import review_rows, saved, untracked  # noqa: F401
from test_items import picture
from test_public_layouts import SIX, items_of, liar
from workspaces import PLAIN, posts, read_csv, write_csv

pytestmark = pytest.mark.usefixtures("untracked")
OTHER = {"fake": "real", "real": "fake"}


def append(workspace, name, file, *flags):
    return workspace.veriview("add", name, file, "--append", *flags)


def test_only_the_labels_change_however_the_dataset_was_read(workspace, tmp_path):
    header = ("Überschrift", "body", "a", "b", "photo", "site")
    rows = [
        (f"={item} é", text, *[int(label == "real")] * 2, picture(tmp_path / f"{item}.png", item).name, f"s{item % 3}")
        for item, (text, label) in enumerate(posts(50))
    ]
    flags = ["--text", header[0], "--text", "body", "--label", "a", "--label", "b", "--fake", 0, "--image", "photo"]
    file = write_csv(tmp_path / "a.csv", rows, header, "cp850")
    workspace.veriview("add", "mine", file, *flags, "--column", "site", "--encoding", "cp850")
    before, table = items_of(workspace, "mine"), review_rows(workspace, "mine")
    for row in table[:5]:
        row |= {"label": OTHER[row["label"]], "site": "edited", "split": "test", "text": f"{row['text']} (sic)"}
    pl.DataFrame(table[::-1]).write_excel(tmp_path / "test.xlsx")
    assert "Changed 5 labels" in append(workspace, "mine", tmp_path / "test.xlsx")
    after = items_of(workspace, "mine")
    assert after.drop("label").equals(before.drop("label"))
    assert after["label"].to_list() == [row["label"] for row in table]
    assert "Changed 0 labels" in append(workspace, "mine", saved(tmp_path / "again.csv", table))

    only_ids = saved(tmp_path / "few.csv", [{"id": table[0]["id"], "label": "skip"}])
    with pytest.raises(SystemExit, match=r"few\.csv:2: the label 'skip'.*--ignore skip"):
        append(workspace, "mine", only_ids)
    assert "to ignored (1)" in append(workspace, "mine", only_ids, "--ignore", "skip")
    assert items_of(workspace, "mine").equals(after[1:])


def test_ids_that_a_spreadsheet_changed_or_that_are_anothers(workspace, tmp_path):
    names = ["007", "7", *(str(1265300000000000000 + item) for item in range(60))]
    rows = [(name, *row) for name, row in zip(names, [*posts(60), ("twice", "fake"), ("twice", "real")], strict=True)]
    workspace.add("mine", write_csv(tmp_path / "a.csv", rows, ("id", "text", "label")), "--id", "id")
    table = [row | {"id": f"{int(row['id']):.6G}"} for row in review_rows(workspace, "mine")]
    for row in (table[0], table[9]):
        row["label"] = OTHER[row["label"]]
    assert "Changed 2 labels" in append(workspace, "mine", saved(tmp_path / "b.csv", table))
    assert items_of(workspace, "mine").select("id", "label").rows() == [
        (name, row["label"]) for name, row in zip(names, table, strict=True)
    ]
    before, other = workspace.snapshot(), table[1] | {"text": "Something else entirely"}
    for returned, message in (
        ([other], "but the item '7' has.*--confirm"),
        ([other | {"id": "8"}], "no item has the id '8' or this text"),
        ([table[-1], table[-1], table[-2]], "2 have this text"),
    ):
        with pytest.raises(SystemExit, match=message):
            append(workspace, "mine", saved(tmp_path / "c.csv", returned))
    assert workspace.snapshot() == before


def test_a_grade_brings_its_class_and_a_class_leaves_the_grade(workspace, tmp_path):
    workspace.veriview("add", "liar", liar(tmp_path / "liar"))
    before = items_of(workspace, "liar").select("label", "label6").rows()
    two, six = review_rows(workspace, "liar"), review_rows(workspace, "liar", "label6")
    two[0]["label"], six[1]["label"] = OTHER[before[0][0]], SIX[OTHER[before[1][0]]][0].upper()
    files = saved(tmp_path / "two.csv", two), saved(tmp_path / "six.csv", six)
    assert "Changed 2 labels" in workspace.veriview("add", "liar", *files, "--append")
    changed = [(two[0]["label"], before[0][1]), (OTHER[before[1][0]], six[1]["label"].lower())]
    assert items_of(workspace, "liar").select("label", "label6").rows() == [*changed, *before[2:]]

    asked = [{"text": "A new claim", "prediction": "fake", "error": "", "label": "fake"}]
    with pytest.raises(SystemExit, match=r"has a grade.*pants-fire"):
        append(workspace, "liar", saved(tmp_path / "asked.csv", asked))
    append(workspace, "liar", saved(tmp_path / "asked.csv", [asked[0] | {"label": "FALSE"}]))
    last = items_of(workspace, "liar").select("text", "label", "label6", "split").row(-1)
    assert last == ("A new claim", "fake", "false", "train")


def test_what_predict_asks_about_goes_back(workspace, tmp_path):
    for seed, name in enumerate(("Fake", "True")):
        write_csv(tmp_path / f"isot/{name}.csv", [(text, "x") for text, _ in posts(40, seed)], ("title", "subject"))
    workspace.veriview("add", "isot", tmp_path / "isot")
    workspace.set(PLAIN | {"text_views": ["tfidf"], "grid.enabled": False, "single_views.enabled": False})
    workspace.train("isot")
    before = items_of(workspace, "isot")
    pool = write_csv(tmp_path / "pool.csv", [[text] for text, _ in posts(30, 5)], ["text"])
    workspace.veriview("predict", "models/isot/label", pool, "--ask", 6, "-o", tmp_path / "ask.csv")
    answers = ["fake", "Real", "", "real", "", "fake"]
    asked = [row | {"label": label} for row, label in zip(read_csv(tmp_path / "ask.csv"), answers, strict=True)]
    assert "Left out 2: blank label" in append(workspace, "isot", saved(tmp_path / "labelled.csv", asked))
    after = items_of(workspace, "isot")
    assert after[:80].select("id", "label", "split").equals(before.select("id", "label", "split"))
    assert after[80:].select("text", "label").rows() == [
        (row["text"], row["label"].lower()) for row in asked if row["label"]
    ]
    new = review_rows(workspace, "isot")[-1] | {"label": "real"}
    assert "Changed 1 label: fake to real (1)." in append(workspace, "isot", saved(tmp_path / "review.csv", [new]))
    assert items_of(workspace, "isot")["label"][-1] == "real"
