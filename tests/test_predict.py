"""What `predict` says about the rows and labels that it is given, and how it hands them back."""

import json
import re
import shutil
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy.stats import binomtest
from test_detector import RELEASED
from workspaces import PLAIN, Workspace, posts, read_csv, veriview, write_csv

from pipeline import Detector, UserError

HEADER = ("id", "body", "verdict")
KNOWN = [(item, text, int(label == "real")) for item, (text, label) in enumerate(posts(300, signal=0.95))]
NEW = posts(20, seed=9, signal=1)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workspace = Workspace.new(tmp_path_factory.mktemp("trained") / "ws")
    file = write_csv(workspace.root.parent / "all.csv", KNOWN, HEADER)
    workspace.veriview("add", "mine", file, "--text", "body", "--label", "verdict", "--fake", "0", "--id", "id")
    workspace.set(PLAIN)
    workspace.train("mine")
    return workspace


@pytest.fixture
def predict(trained, tmp_path):
    def run(file, *flags, output="out.csv"):
        return veriview("predict", trained.root / "models/mine/label", file, "-o", tmp_path / output, *flags)

    return run


@pytest.fixture(scope="module")
def detector(trained):
    return Detector.load(trained.root / "models/mine/label")


def labelled(folder, fake, real, more=()):
    rows = [(text, fake if label == "fake" else real) for text, label in NEW]
    return write_csv(folder / "in.csv", [*rows, *(("a hoax", label) for label in more)], HEADER[1:])


def test_the_training_sheet_is_scored_on_its_test_rows_alone(trained, predict, tmp_path):
    said = predict(trained.root.parent / "all.csv")
    rows, items = read_csv(tmp_path / "out.csv"), pl.read_parquet(trained.root / "data/prepared/mine/items.parquet")
    assert [(row["seen_id"], row["seen_label"], row["seen_similarity"]) for row in rows] == [
        (str(item), "real" if real else "fake", "1") for item, _, real in KNOWN
    ]
    test = items.filter(split="test")
    right = sum(rows[int(item)]["prediction"] == label for item, label in test.select("id", "label").rows())
    assert f"Left {300 - len(test)} rows out of the scores: they are copies" in said
    assert f"On {len(test)} labelled rows" in said and f"accuracy {right / len(test):.4f}" in said


def test_a_detector_of_format_1_says_why_it_has_seen_nothing(tmp_path):
    expected = json.loads((RELEASED / "format-1/expected.json").read_text())
    file = write_csv(tmp_path / "in.csv", [[text] for text in expected], ["text"])
    assert "format 1" in veriview("predict", RELEASED / "format-1", file, "-o", tmp_path / "out.csv")
    assert all(row["prediction"] and not row["seen_id"] + row["unfamiliar"] for row in read_csv(tmp_path / "out.csv"))
    assert {view.word_rules for view in Detector.load(RELEASED / "format-1").views.values()} == {1}


def test_a_detector_of_format_1_can_ask(tmp_path):
    file = write_csv(tmp_path / "in.csv", [["a hoax"], ["an audit"]], ["text"])
    said = veriview("predict", RELEASED / "format-1", file, "--ask", "1", "-o", tmp_path / "out.csv")
    assert "Label them in 'label'" in said and len(read_csv(tmp_path / "out.csv")) == 1


def test_text_of_which_nothing_was_read_gets_no_verdict(detector):
    scored = detector.predict(["🔥🔥", "...", "ข่าวปลอม", "🔥 hoax"])
    assert scored["prediction"].to_list() == [None, None, None, "fake"]
    assert scored["error"].str.contains("knows no word").to_list() == [True, True, True, None]
    mostly, partly = detector.predict(["ข่าวปลอมวันนี้ hoax", "hoax audit ข่าว"])["note"]
    assert "did not learn from" in mostly and partly is None


def test_an_image_carries_unread_text_and_a_cut_text_is_noted():
    folder = RELEASED / "format-1-images"
    frame = pl.DataFrame({"text": ["...", "a hoax " * 400, "a hoax"], "image": "image.png"})
    scored = Detector.load(folder).predict(frame, text="text", images=folder)
    unread, long, short = scored["note"]
    assert scored["prediction"].null_count() == 0
    assert unread.endswith("scored from the image alone") and "cut short" in long and short is None


@pytest.mark.parametrize(
    ("labels", "flags", "message"),
    [
        (("false", "true"), ["--fake", "flase"], "No row is labelled 'flase'"),
        (("fake", "real", ["unverified"]), ["--fake", "fake"], "unverified"),
        (("fake", "real"), ["--real", "x", "--ignore", "x"], "cannot be both"),
        (("", ""), ["--label", "verdict"], "No row has a label"),
    ],
)
def test_mistaken_label_flags_are_refused_before_scoring(predict, tmp_path, monkeypatch, labels, flags, message):
    monkeypatch.setattr("pipeline.cli.predict.score_rows", None)
    with pytest.raises(SystemExit, match=message):
        predict(labelled(tmp_path, *labels), *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_labels_that_are_unknown_ignored_or_tied_are_left_out(predict, tmp_path):
    said = predict(labelled(tmp_path, "0", "1", ["unverified", "TRUE"]))
    assert "'unverified' (1), 'true' (1)" in said and "On 20 labelled rows" in said and "accuracy 1.0000" in said
    said = predict(labelled(tmp_path, "no", "yes", ["?!"]), "--fake", "no", "--ignore", "?!", output="b.csv")
    assert "their label is ignored" in said and "On 20 labelled rows" in said and "accuracy 1.0000" in said
    votes = [*((text, "fake", label, label) for text, label in NEW), ("a hoax", "fake", "real", "")]
    file = write_csv(tmp_path / "votes.csv", votes, ("body", "a", "b", "c"))
    said = predict(file, "--label", "a", "--label", "b", "--label", "c", output="c.csv")
    assert "votes are tied" in said and "On 20 labelled rows" in said and "accuracy 1.0000" in said


def test_no_flag_is_ignored_without_a_word(predict, tmp_path):
    file = write_csv(tmp_path / "in.csv", [(1, "a hoax", "a.png")], ("id", "body", "photo"))
    said = predict(file, "--id", "id", "--image", "photo", "--images", tmp_path)
    assert all(f"--{flag} had no effect" in said for flag in ("id", "image", "images"))
    with pytest.raises(SystemExit, match="--fake needs the column of labels"):
        predict(file, "--fake", "0", output="b.csv")


def test_json_keeps_its_types_and_half_an_emoji_stops_nothing(predict, tmp_path):
    record = {
        "id": 1790000000000000001,
        "body": "hoax \ud83d",
        "user": {"n": 1},
        "p": 1.5e-10,
        "ok": True,
        "x": "<r>&</r>",
    }
    (file := tmp_path / "in.jsonl").write_text(json.dumps(record) + "\n")
    for suffix in ("jsonl", "parquet", "xlsx", "csv"):
        predict(file, output=f"out.{suffix}")
    assert json.loads((tmp_path / "out.jsonl").read_text()).items() >= record.items()
    whole = record | {"body": "hoax ?"}
    assert pl.read_parquet(tmp_path / "out.parquet").row(0, named=True).items() >= whole.items()
    flat = whole | {"id": "1790000000000000001", "user": '{"n": 1}'}
    assert pl.read_excel(tmp_path / "out.xlsx").row(0, named=True).items() >= flat.items()
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")


def test_the_screen_gets_no_byte_order_mark(trained, tmp_path):
    assert veriview("predict", trained.root / "models/mine/label", labelled(tmp_path, 0, 1)).startswith("body,")


def test_a_workbooks_cells_come_back_in_their_types(predict, tmp_path):
    cells = {"body": "=hoax 1", "zip": "00123", "n": 7, "p": 1.2345e-10, "ok": False, "day": datetime(2024, 3, 1)}
    cells["at"] = datetime(2024, 3, 1, 8, 30)
    with xlsxwriter.Workbook(file := tmp_path / "in.xlsx", {"strings_to_formulas": False}) as book:
        pl.DataFrame([cells]).write_excel(book)
    for suffix, read in (("xlsx", pl.read_excel), ("parquet", pl.read_parquet)):
        predict(file, output=f"out.{suffix}")
        found = read(tmp_path / f"out.{suffix}").select(*cells)
        assert found.cast({pl.Date: pl.Datetime}).to_dicts() == [cells]


def test_images_inside_parquet_score_as_their_files_do(tmp_path):
    folder = RELEASED / "format-1-images"
    expected = json.loads((folder / "expected.json").read_text())
    image = {"bytes": (folder / "image.png").read_bytes(), "path": "gone.png"}
    frame = pl.DataFrame([{"text": text, "image": image} for text in expected])
    frame.write_parquet(tmp_path / "in.parquet")
    veriview("predict", folder, tmp_path / "in.parquet", "-o", tmp_path / "out.parquet")
    scored = pl.read_parquet(tmp_path / "out.parquet")
    assert scored["probability"].to_list() == pytest.approx(list(expected.values()), abs=1e-4)
    assert scored.select("text", "image").equals(frame)
    records = [{"text": text, "front": None, "back": "image.png"} for text in expected]
    scored = Detector.load(folder).predict(records, image=["front", "back"], images=folder)
    assert scored["probability"].to_list() == pytest.approx(list(expected.values()), abs=1e-4)


def test_python_takes_records_and_columns(detector):
    texts = ["a hoax", None, "an audit"]
    expected = detector.predict(texts)["probability"]
    assert expected[0] > 0.5 > expected[2]
    nested = [{"post": {"says": text}} for text in texts]
    for data, options in (
        ([{"n": 1, "body": "a hoax"}, {}, {"body": "an audit", "n": "x"}], {}),
        ({"n": np.arange(3), "body": pd.Series(texts, dtype="string")}, {}),
        (nested, {"text": "post.says"}),
        (pl.DataFrame(nested), {"text": "post.says"}),
        ((text for text in texts), {}),
    ):
        assert detector.predict(data, **options)["probability"].equals(expected)
    record = {"body": "a hoax", "n": 2**60, "user": {"name": "a"}, "day": date(2024, 3, 1)}
    assert detector.predict(record).select(*record, "probability").row(0) == (*record.values(), expected[0])


@pytest.mark.parametrize(
    "data",
    [
        None,
        7,
        b"hoax",
        {"hoax"},
        {},
        [{}],
        [["a", "b"]],
        ["a", {"body": "b"}],
        {"body": ["a"], "n": [1, 2]},
        {"body": ["a"], "n": 1},
        pl.LazyFrame({"body": ["a"]}),
        pd.DataFrame([["a", "b"]], columns=["body"] * 2),
    ],
)
def test_anything_else_is_refused(detector, data):
    with pytest.raises(UserError):
        detector.predict(data)


def test_a_detector_with_no_fake_class_refuses_the_flag_and_a_refitted_one_has_learned_every_item(workspace, tmp_path):
    file = write_csv(tmp_path / "a.csv", [(text, {"fake": "war", "real": "food"}[label]) for text, label in posts(100)])
    workspace.add("topics", file)
    workspace.set(PLAIN | {"detector.refit_on_all": True})
    workspace.train("topics")
    with pytest.raises(SystemExit, match="no fake class"):
        veriview("predict", "models/topics/label", file, "--fake", "war")
    said = veriview("predict", "models/topics/label", file, "-o", tmp_path / "out.csv")
    assert "Left 100 rows out of the scores" in said and "accuracy" not in said


def test_scores_come_with_intervals_that_copies_do_not_narrow_and_with_the_majoritys(predict, tmp_path):
    rows = posts(150, seed=4, signal=0.75)
    said = predict(write_csv(tmp_path / "a.csv", rows, HEADER[1:]))
    right = sum(row["prediction"] == row["verdict"] for row in read_csv(tmp_path / "out.csv"))
    figures = re.compile(r"accuracy \S+ \(95% interval (\S+) to (\S+); always saying '(\w+)' scores (\S+)\)")
    *bounds, name, majority = figures.search(said).groups()
    assert list(map(float, bounds)) == pytest.approx(binomtest(right, 150).proportion_ci(), abs=0.012)
    assert float(majority) == round(sum(label == name for _, label in rows) / 150, 4) >= 0.5
    copies = write_csv(tmp_path / "b.csv", [*rows, *((f"{text.upper()}!", label) for text, label in rows)], HEADER[1:])
    assert float(figures.search(predict(copies, output="c.csv"))[1]) < float(bounds[0]) + 0.012


def test_a_batch_from_elsewhere_is_said_to_have_drifted(predict, detector, tmp_path):
    like, unlike = [text for text, _ in posts(60, seed=3)], [f"Is this {count} a hoax?" for count in range(60)]
    for texts, drifted in ((like, False), (unlike, True)):
        file = write_csv(tmp_path / "in.csv", [[text] for text in [*texts, "..."]], ["body"])
        closing = predict(file, "--overwrite", output="out.parquet").splitlines()[-1]
        flags = pl.read_parquet(tmp_path / "out.parquet")["unfamiliar"]
        assert f"{flags.mean():.1%} of the items" in closing and ("drifted" in closing) == drifted
        for data in ([*texts, "...", None], pd.DataFrame({"body": [*texts, "...", None]})):
            drift = detector.drift(detector.predict(data))
            assert str(drift) == closing and drift.has_drifted == drifted
    with pytest.raises(UserError, match="frame that `predict` returned"):
        detector.drift(like)


def test_top_keeps_one_row_for_a_set_of_copies(predict, tmp_path):
    claim = NEW[0][0].replace("audit", "hoax")
    texts = [
        *(f"{start}{claim} https://t.co/{n}" for n, start in enumerate(["", "wow ", "RT @a: "] * 4)),
        *dict(NEW[1:]),
    ]
    said = predict(write_csv(tmp_path / "in.csv", [[text] for text in texts], ["body"]), "--top", 19)
    copies = {row["body"]: row["copies"] for row in read_csv(tmp_path / "out.csv")}
    assert all(count == ("12" if claim in text else "1") for text, count in copies.items())
    assert "Kept 19 rows, standing for 30" in said


def test_ask_picks_new_unsure_rows_and_they_go_back_through_append(trained, predict, tmp_path):
    unsure = [text.replace("hoax", "").replace("audit", "") for text, _ in posts(6, seed=7)]
    texts = [*dict(NEW), *unsure, unsure[0].upper(), *(text for _, text, _ in KNOWN)]
    file = write_csv(tmp_path / "in.csv", [(f"new{item}", text) for item, text in enumerate(texts)], HEADER[:2])
    assert "Label them in 'verdict'" in predict(file, "--ask", 6)
    asked = read_csv(tmp_path / "out.csv")
    assert {row["body"].lower() for row in asked} == set(unsure) and sum(int(row["copies"]) for row in asked) == 7
    predict(file, "--ask", 100, output="all.csv")
    assert len(read_csv(tmp_path / "all.csv")) == len(NEW) + 6
    filled = [(row | {"verdict": item % 2}).values() for item, row in enumerate(asked)]
    copy = Workspace(shutil.copytree(trained.root, tmp_path / "ws"))
    copy.veriview("add", "mine", write_csv(tmp_path / "done.csv", filled, list(asked[0])), "--append")
    copy.stage("prepare", "mine")
    items = pl.read_parquet(copy.root / "data/prepared/mine/items.parquet")
    assert len(items) == 306 and dict(items.select("id", "label").rows())[asked[0]["id"]] == "fake"


def test_columns_are_read_by_name_or_by_liars_numbers_and_explained(workspace, tmp_path):
    (folder := tmp_path / "liar").mkdir()
    for seed, split in enumerate(("train", "valid", "test")):
        rows = [
            [f"{split}{item}", {"fake": "false", "real": "true"}[label], text, *"abcd", f"{label}rs", *"00000", "x"]
            for item, (text, label) in enumerate(posts(60, seed, signal=0.5))
        ]
        write_csv(folder / f"{split}.tsv", rows, None, delimiter="\t")
    workspace.veriview("add", "liar", folder, "--column", "party")
    workspace.set(PLAIN)
    workspace.train("liar")
    model, text = "models/liar/label", NEW[0][0]
    said = veriview("predict", model, folder / "test.tsv", "-o", tmp_path / "a.csv")
    assert "accuracy 1.0000" in said and "absent" not in said
    detector = Detector.load(model)
    fake, real, unseen, blank = detector.predict({"text": [text] * 4, "Party": ["fakers", "realrs", "new", None]})[
        "probability"
    ]
    assert fake > unseen > real and fake > blank > real
    with pytest.warns(UserWarning, match="absent here.*'party'"):
        assert detector.predict([text])["probability"].item() == blank
    said = veriview("predict", model, write_csv(tmp_path / "in.csv", [[text]] * 2, ["text"]), "-o", tmp_path / "b.csv")
    assert said.count("absent here") == 1
    assert "reads these columns too: party" in (workspace.root / model / "MODEL_CARD.md").read_text()
    said = veriview("explain", model, text, "--column", "party=fakers")
    assert re.search(r"\+\d+%  column party", said) and "absent here" not in said
    assert "absent here: 'party'" in veriview("explain", model, text)
    with pytest.raises(SystemExit, match="does not read a column 'parti'"):
        veriview("explain", model, text, "--column", "parti=fakers")
