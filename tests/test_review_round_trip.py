"""A review table, corrected in a spreadsheet, goes back into its dataset and changes only labels."""

import re

import numpy as np
import pytest
from PIL import Image
from workspaces import posts, read_csv, write_csv
from xlsxwriter import Workbook

from pipeline.building.findings import write_for_spreadsheet
from pipeline.building.review import review_table
from pipeline.items.dataset import Dataset

GRADES = ["pants-fire", "false", "barely-true", "half-true", "mostly-true", "true"]
OPENINGS = ["=1+1 ", "@you ", "'Tis ", '"So," ', "-- ", "Café; ", "two\nlines ", ""]
POSTS = [(OPENINGS[number % 8] + text, label) for number, (text, label) in enumerate(posts(72))]


def other_names_and_no_ids(folder):
    rows = [(text, f"part {len(text)}", int(label == "real")) for text, label in POSTS]
    file = write_csv(folder / "posts.csv", rows, ["title", "body", "verdict"])
    return [file, "--text", "title", "--text", "body", "--label", "verdict", "--fake", "0"]


def long_ids_images_groups_and_columns(folder):
    rows, draw = [], np.random.default_rng(0)
    for number, (text, label) in enumerate(POSTS):
        Image.fromarray(draw.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(folder / f"{number}.png")
        verdict = "rumor" if label == "fake" else "nonrumor"
        rows.append((1265300000000000000 + number, text, verdict, f"{number}.png", number // 2, "=a,b", number % 3))
    file = write_csv(folder / "posts.csv", rows, ["post", "body", "label", "photo", "author", "tags", "split"])
    flags = "--id post --text body --label label --fake rumor --image photo --group author --column tags --slice split"
    return [file, *flags.split()]


def dates_and_padded_ids(folder):
    rows = [(f"{n:04}", text, label, f"2024-{1 + n // 9:02}-{10 + n % 9}") for n, (text, label) in enumerate(POSTS)]
    file = write_csv(folder / "posts.csv", rows, ["id", "text", "label", "day"])
    return [file, "--id", "id", "--text", "text", "--label", "label", "--date", "day"]


def liar(folder):
    for place, split in enumerate(("train", "valid", "test")):
        rows = (
            [f"{place}{number}.json", GRADES[number % 6], " ".join(text.split()), *"abcde", *"00000", "a speech"]
            for number, (text, _) in enumerate(POSTS[place::3])
        )
        (folder / f"{split}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows), encoding="utf-8")
    return [folder, "--reader", "liar", "--column", "party"]


def as_excel_reads(cell):
    if re.fullmatch(r"-?[\d.]+", cell):
        return float(f"{float(cell):.15g}")
    return {"true": True, "false": False}.get(cell.lower(), cell)


def saved_as_workbook(folder, rows):
    with Workbook(file := folder / "corrected.xlsx", {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, list(map(as_excel_reads, row)))
    return file


def saved_as_european_csv(folder, rows):
    def shown(value):
        if isinstance(value, float):
            return (f"{value:.5E}" if value > 1e11 else f"{value:.10g}").replace(".", ",")
        return str(value).upper() if isinstance(value, bool) else value

    rows = [[shown(as_excel_reads(cell)) for cell in row] for row in rows]
    return write_csv(folder / "corrected.csv", rows, None, "cp1252", delimiter=";")


def prepared(workspace):
    workspace.stage("prepare", "mine")
    return Dataset.load("mine")


@pytest.mark.parametrize(
    ("layout", "target", "save", "kept"),
    [
        (other_names_and_no_ids, "label", saved_as_european_csv, 12),
        (long_ids_images_groups_and_columns, "label", saved_as_european_csv, None),
        (dates_and_padded_ids, "label", saved_as_workbook, 12),
        (liar, "label6", saved_as_workbook, None),
    ],
)
def test_only_the_corrected_labels_change(workspace, tmp_path, layout, target, save, kept):
    (folder := tmp_path / "given").mkdir()
    workspace.veriview("add", "mine", *layout(folder))
    before = prepared(workspace)
    classes = before.targets[target]
    probabilities = np.random.default_rng(0).dirichlet(np.ones(len(classes)), len(before.items))
    table = review_table(before, target, probabilities, probabilities.argmax(axis=1), probabilities[:, 0])
    write_for_spreadsheet(tmp_path / "review.csv", table)
    rows, expected = read_csv(tmp_path / "review.csv")[:kept], dict(before.items.select("id", target).iter_rows())
    for row in rows[:8]:
        row["label"] = expected[row["id"]] = classes[classes.index(row["label"]) - 1]
    rows.sort(key=lambda row: row["text"])

    workspace.veriview("add", "mine", save(tmp_path, [list(rows[0]), *(row.values() for row in rows)]), "--append")

    after = prepared(workspace)
    assert dict(after.items.select("id", target).iter_rows()) == expected
    assert after.items.drop(*after.targets).equals(before.items.drop(*before.targets))
    if target == "label6":
        assert after.items["label"].to_list() == [
            "fake" if grade in GRADES[:3] else "real" for grade in after.items[target]
        ]
