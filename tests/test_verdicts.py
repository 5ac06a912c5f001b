"""What the report, the closing line, the tracked numbers and the model card say of one run."""

import contextlib
import html
import io
import random
import re

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score
from workspaces import FILLER, PLAIN, Workspace, posts, write_csv

from pipeline import Detector
from pipeline.items.dataset import Dataset
from pipeline.report.analysis import Analysis, stage_results
from pipeline.report.departures import from_autoencoder_paper, from_mvir_paper
from pipeline.report.document import Chapter
from pipeline.studies.results import SCORES, over_seeds
from pipeline.studies.verdicts import Claim, detector_verdict

HEADER = ("id", "text", "label")


@pytest.fixture(scope="module")
def remembered(tmp_path_factory):
    """An official test split in which half the items copy a training item, and labels are coin tosses."""
    folder, draw = tmp_path_factory.mktemp("remembered"), random.Random(0)
    words = [first + second for first in FILLER[:20] for second in FILLER[:20]]
    stories = [(" ".join(draw.sample(words, 12)), draw.choice(["fake", "real"])) for _ in range(260)]
    known = [(f"private-{item}", *story) for item, story in enumerate(stories[:200])]
    test = [(f"private-t{item}", *story) for item, story in enumerate(stories[140:])]
    workspace = Workspace.new(folder / "ws")
    files = [
        write_csv(folder / name, [(*row, f"desk {item % 2}") for item, row in enumerate(rows)], (*HEADER, "desk"))
        for name, rows in (("known.csv", known), ("held.csv", test))
    ]
    workspace.add("mine", files[0], "--test", files[1], "--id", "id", "--slice", "desk")
    workspace.set(PLAIN | {"seeds": [0, 1]})
    workspace.train("mine")
    workspace.report("mine")
    return workspace


def closing(workspace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        workspace.stage("check")
    advice, *result = output.getvalue().splitlines()
    assert advice.startswith("Open metrics/report.html")
    return result


def test_every_method_is_also_scored_on_new_stories(remembered):
    details = remembered.json("metrics/mine/details.json")["label"]
    summary = remembered.json("metrics/summary.json")["mine"]["label"]
    items = pl.read_parquet(remembered.root / "data/prepared/mine/items.parquet").filter(split="test", retold=False)
    # A few of the 60 fresh texts share enough words with an old one to count as its retelling.
    assert details["test_items"] == {"all": 120, "new_stories": len(items), "without_leaks": 60} and len(items) > 50
    assert summary.keys() <= details["new_stories"].keys() == details["without_leaks"].keys()
    predictions = pl.read_parquet(remembered.root / "data/results/mine/detector/predictions.parquet")
    new = predictions.filter(cell="baseline").join(items, on="id", how="semi")
    expected = {
        "accuracy": accuracy_score(new["label"], new["prediction"]),
        "macro_f1": f1_score(new["label"], new["prediction"], average="macro"),
    }
    assert details["new_stories"]["detector_baseline"] == pytest.approx(expected, abs=1e-4)
    assert "Accuracy on new stories" in (remembered.root / "metrics/report.html").read_text()
    assert f"({details['new_stories']['baseline']['accuracy']:.3f} on new stories)" in closing(remembered)[-1]


def test_the_closing_line_the_report_and_the_card_give_one_verdict(remembered):
    summary, lines = remembered.json("metrics/summary.json")["mine"]["label"], closing(remembered)
    shown = dict(re.findall(r"(\w+) (\d\.\d+)", lines[0]))
    assert shown == {name: f"{summary[name]['accuracy']:.3f}" for name in ("detector", "detector_baseline")}
    assert 0 < summary["detector_baseline"]["p_value"] <= 1
    page = html.unescape((remembered.root / "metrics/report.html").read_text())
    card = (remembered.root / "models/mine/label/MODEL_CARD.md").read_text()
    assert lines[1:-1] and all(line.strip() in page and line.strip() in card for line in lines[1:-1])


def test_no_spread_is_shown_where_seeds_changed_nothing(remembered):
    assert "± 0.000" not in (remembered.root / "metrics/report.html").read_text()
    cells = pl.read_csv(remembered.root / "metrics/mine/single_views.csv").filter(classifier="naive_bayes")
    assert cells["seeds"].to_list() == [2, 2] and cells["test_accuracy_sd"].is_null().all()
    runs = [("steady", 0.1), ("steady", 0.1), ("steady", 0.1), ("moving", 0.5), ("moving", 0.6), ("moving", 0.7)]
    table = pl.DataFrame([{"target": "", "cell": cell, "error": None} | dict.fromkeys(SCORES, at) for cell, at in runs])
    assert over_seeds(table)["test_accuracy_sd"].to_list() == [None, pytest.approx(0.1)]


def test_the_page_leads_with_the_detector_and_a_study_that_was_not_run_has_no_heading(remembered):
    headings = re.findall(r"<h[23]>([^<]+)", (remembered.root / "metrics/report.html").read_text())
    first = ["mine: the detector", "Its mistakes", "Labels to check", "Slices", "Robustness"]
    assert headings[:7] == [*first, "Would more labels help?", "Its limits"]
    assert "Do the views together do better than any one alone?" in headings
    assert [title for title in headings if re.search("MViR|views needed|Across", title)] == []


def test_every_table_is_in_latex_and_every_figure_in_a_pdf(remembered):
    metrics = remembered.root / "metrics"
    # The one more is the table of methods by datasets, which one dataset's page does without.
    assert len(list(metrics.glob("tables/*.tex"))) == (metrics / "report.html").read_text().count("<table") + 1
    pngs, pdfs = (sorted(metrics.glob(f"mine/{files}")) for files in ("figures/*.png", "vector/*.pdf"))
    assert pngs and [file.stem for file in pngs] == [file.stem for file in pdfs]
    assert not any(re.search(b"/Subtype /Image|/Type3|CreationDate", file.read_bytes()) for file in pdfs)


def test_only_the_departures_in_effect_are_listed(remembered, monkeypatch):
    def departures(autoencoders, **training):
        params = remembered.params
        results = stage_results("mine", params)
        changes = {"autoencoders": autoencoders, "training": params.training.model_copy(update=training)}
        analysis = Analysis(Dataset.load("mine"), params.model_copy(update=changes), results, "label")
        sentences, settings = from_autoencoder_paper(analysis)
        assert from_mvir_paper(analysis) == []
        phrases = "sublinear|commonest words|drawn once|floor|principal components|scaled to the data"
        found = re.findall(phrases, " ".join(sentences.lines))
        return set(found), {name: values for name, *values in settings.rows}

    monkeypatch.chdir(remembered.root)
    sentences, settings = departures(["jointAAE"], epochs=3)
    assert sentences == {"sublinear", "drawn once"} and settings["training.epochs"] == ["3", "100"]
    assert departures(["mVAE"], start="random_axes")[0] == {"sublinear", "drawn once", "floor", "scaled to the data"}
    sentences, settings = departures(["mVAE"], start="random", epochs=100)
    assert sentences == {"sublinear", "floor"} and "training.epochs" not in settings


@pytest.fixture(scope="module")
def telltale(tmp_path_factory):
    """One word gives the label away in all but every twentieth item."""
    folder = tmp_path_factory.mktemp("telltale")
    rows = [
        (f"{text} {'zebrafish' if (label == 'fake') == (item % 20 > 0) else 'angelfish'}", label)
        for item, (text, label) in enumerate(posts(300, signal=0.5))
    ]
    rows += [(rows[0][0], "fake"), (rows[0][0], "real"), ("unlabelled", "")]
    workspace = Workspace.new(folder / "ws")
    file = write_csv(folder / "private.csv", [(f"private-{item}", *row) for item, row in enumerate(rows)], HEADER)
    workspace.add("mine", file, "--id", "id")
    workspace.set(PLAIN)
    workspace.train("mine")
    workspace.report("mine")
    return workspace


def test_a_mistake_has_its_items_id_and_the_probability_that_predict_gives(telltale):
    chapter = Chapter.load(telltale.root / "data/results/mine/analysis/chapter.json")
    table = next(table for table in chapter.detectors[0].tables() if table.name == "mistakes")
    shown = pl.DataFrame(table.rows, table.header, orient="row")
    items = pl.read_parquet(telltale.root / "data/prepared/mine/items.parquet").filter(split="test")
    items = items.select("id", "text", "label")
    scored = items.hstack(
        Detector.load(telltale.root / "models/mine/label").predict(items).select("prediction", "probability")
    )
    wrong = scored.filter(pl.col("prediction") != pl.col("label"))
    both = shown.join(
        wrong, left_on=["Id", "Text", "Label", "Predicted"], right_on=["id", "text", "label", "prediction"]
    )
    assert len(both) == len(shown) == len(wrong) and set(both["Predicted"]) == {"fake", "real"}
    assert both["Probability of fake"].cast(float).to_list() == pytest.approx(both["probability"].to_list(), abs=6e-4)
    assert table.rows[0][0] in (telltale.root / "metrics/tables/mine-label-mistakes.tex").read_text()


def test_neither_git_nor_the_card_gets_a_word_or_an_id(telltale):
    card = telltale.root / "models/mine/label/MODEL_CARD.md"
    shared = [card, *telltale.root.glob("metrics/**/*.json"), *telltale.root.glob("metrics/**/*.csv")]
    assert [path.name for path in shared if re.search("zebrafish|private", path.read_text())] == []
    assert "One word is a strong sign of the label fake" in card.read_text()
    page = (telltale.root / "metrics/report.html").read_text()
    assert page.index('class="alarm"') < page.index("zebrafish") < page.index("Its mistakes")


def verdict(retold, detector_wrong, baseline_wrong):
    """On 200 test items of one class, of which the first `retold` are retold."""
    rows = np.arange(200)
    items = pl.DataFrame({"split": "test", "group": rows, "label": "fake", "retold": rows < retold})
    dataset = Dataset("mine", items, {"targets": {"label": ["fake", "real"]}})
    detector, baseline = (np.isin(rows, wrong).astype(int)[None] for wrong in (detector_wrong, baseline_wrong))
    return detector_verdict(dataset, "label", detector, baseline, ["accuracy"])


def test_a_lead_that_comes_from_retold_stories_is_not_claimed_for_new_ones():
    whole, count, new = verdict(100, range(100, 120), [*range(40), *range(120, 144)])
    assert "scores 0.900 accuracy. It beats TF-IDF on the same rows (0.680) by 22.0 points" in whole
    assert "Of the 200 test items, 100 retell" in count
    assert "scores 0.800 accuracy. It is 4.0 points above" in new and "could be chance" in new
    assert float(re.search(r"p = (\d\.\d+)", new)[1]) == pytest.approx(stats.binomtest(20, 44).pvalue, abs=0.03)


def test_new_stories_are_mentioned_only_where_they_differ_or_there_are_none():
    assert len(verdict(100, range(90, 110), range(80, 120))) == 1
    assert "say nothing of new stories" in verdict(200, [0], [1])[1]


def test_a_p_value_is_not_rounded_up_to_the_level():
    shown = [Claim(0.1, p).p_value for p in (0.004, 0.03, 0.047, 0.052)]
    assert shown == ["p < 0.01", "p = 0.03", "p < 0.05", "p = 0.05"]
