"""The report's pieces that need no run: its LaTeX, its sentences and its departures from the papers."""

import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_curve
from workspaces import CHECKOUT

from pipeline import config
from pipeline.items.dataset import Dataset
from pipeline.report import answers, paper_figures, study_tables
from pipeline.report.analysis import Analysis, stage_results
from pipeline.report.comparison import comparison_part
from pipeline.report.diagnostics import precision_and_recall
from pipeline.report.document import Bullets, Chapter, Paragraph, Part, Section, Table
from pipeline.report.drawing import class_names
from pipeline.report.latex import escape
from pipeline.report.rendering import page, write_latex
from pipeline.studies.results import Outcome, save_results

AWKWARD = [
    r"\input{notes}",
    "100% & $5 #1 a_b {c",
    "}} ^^5c ~ <b> | x",
    "[1em] first",
    "* star",
    "a--b !`x ''y",
    "café",
]
MARKUP = st.text(st.sampled_from([*"\\{}$&#^_%~<>|`\"'[]*-, a(=/\n\r\x00é", "😀", "谣", "\u2028"]))


@given(MARKUP)
def test_escaped_text_holds_only_our_own_commands(text):
    ours = r"\\[#$%&_{}]|\\text[a-z]+\{\}|\\texttt\{\\char34\}|\\unicodetext\{[^\x00-\x7f]+\}|\{[\[*]?\}"
    assert re.fullmatch(r"[]a é(=/,'-]*", re.sub(ours, "", escape(text)))


def has_latex():
    return shutil.which("pdflatex") and shutil.which("pdftotext") and subprocess.getoutput("kpsewhich lmodern.sty")


@pytest.mark.skipif(not has_latex(), reason="no pdfLaTeX, Latin Modern or pdftotext")
def test_latex_sets_users_text_as_text(tmp_path):
    rows = [[text, "1"] for text in [*AWKWARD, "two\n\nlines 谣言😀"]]
    table = Table("items", "By 100% 谣言", [AWKWARD[3], "n"], rows, note=AWKWARD[1], long_column=0)
    write_latex([Part("", ["my_data"], [Section("", [table])])], tmp_path)
    preamble = r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{lmodern,booktabs,graphicx}"
    (tmp_path / "paper.tex").write_text(preamble + r"\begin{document}\input{my_data-items}\end{document}")
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, check=True, capture_output=True, timeout=120)
    shown = subprocess.run(["pdftotext", tmp_path / "paper.pdf", "-"], capture_output=True, text=True).stdout
    lines = shown.replace("’", "'").splitlines()
    assert [text for text in [*AWKWARD, "two lines [?]"] if text not in lines] == []


def tags(part):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, [name for name, _ in attributes]))
    parser.feed(page([part], set()))
    return found


def test_users_text_adds_no_tag_or_attribute_to_the_page():
    def part(text):
        table = Table(
            "t", text, [text] * 3, [[text, text, f"{text} ({text})"]], note=text, word_columns=2, long_column=1
        )
        return Part(text, [], [Section(text, [Paragraph(text, opening=text), Bullets([text], opening=text), table])])

    assert tags(part('" title="x"><i>')) == tags(part("plain"))


def test_a_section_with_nothing_to_show_is_left_out():
    empty = Section("Not run", [Paragraph(""), Bullets([], opening="None"), Table("t", "Title", ["a"], [])])
    part = Part("", [], [empty, Section("Run", [Paragraph("Yes.")])])
    assert [section.title for section in part.sections] == ["Run"]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.7, 1]))))
def test_precision_and_recall_are_scikit_learns(items):
    is_fake, probability = map(np.array, zip((True, 0.5), *items, strict=True))
    precision, recall, _ = precision_recall_curve(is_fake, probability)
    np.testing.assert_allclose(precision_and_recall(is_fake, probability), [precision[-2::-1], recall[-2::-1]])


def test_a_class_name_that_the_font_lacks_is_numbered():
    assert class_names(["café", "谣言"]) == ["café", "class 2"]


def test_the_stages_wait_for_no_model_library():
    code = "import sys, stages.analyse, stages.report; print(*{'sklearn', 'torch'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=CHECKOUT, text=True).strip() == ""


TRUTH = np.arange(100) % 2


def analysis_of(stages):
    """`stages` has each stage's cells, as (name, settings, how many test items it gets wrong)."""
    rows = np.arange(len(TRUTH))
    test = pl.DataFrame({"id": rows, "group": rows, "split": "test", "label": np.array(["fake", "real"])[TRUTH]})
    items = pl.concat([test, test.with_columns(split=pl.lit("valid"))])
    dataset, params = (
        Dataset("mine", items, {"targets": {"label": ["fake", "real"]}}),
        config.load(CHECKOUT / "params.yaml"),
    )
    for stage, cells in stages.items():
        outcomes = [
            Outcome("label", 0, name, settings, {"valid": TRUTH, "test": TRUTH ^ (rows < wrong)})
            for name, settings, wrong in cells
        ]
        save_results(dataset, stage, outcomes)
    return Analysis(dataset, params, stage_results("mine", params), "label")


def grid(name, *models, classifiers=("logistic",), epochs=3):
    facts = ("latent", "objective_gain", "pca_overlap")
    settings = [dict(zip(facts, model, strict=True), epochs=epochs) for model in models]
    return {
        f"grid/{name}": [
            (f"{name}-{model['latent']}/{classifier}", model | {"autoencoder": name, "classifier": classifier}, 10)
            for model in settings
            for classifier in classifiers
        ]
    }


def test_the_report_says_where_training_changed_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stages = grid("jointAAE", (7, 0.0, 1.0), (21, 0.0002, 0.9999), classifiers=("logistic", "svm"))
    stages |= grid("mVAE", (7, 0.04, 0.995), (21, 0.04, 0.9)) | grid("DVCCA", (7, 0.0, 0.4))
    nothing, no_gain, near_pca, moved = answers.training(analysis_of(stages))
    assert nothing.startswith("Training changed nothing in jointAAE.") and "start in DVCCA." in no_gain
    assert "mVAE (latent 7), but" in near_pca and "mVAE (latent 21), and" in moved


def test_the_report_names_the_models_that_ran_out_of_epochs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    analysis = analysis_of(grid("mVAE", (7, 0.04, 0.9), epochs=100) | grid("DVCCA", (7, 0.04, 0.9), epochs=99))
    moved, cut_short = answers.training(analysis)
    assert "mVAE and DVCCA" in moved and "training.epochs stopped mVAE, so" in cut_short


@pytest.mark.parametrize(("epochs", "cut_short"), [(19, False), (20, True)])
def test_the_report_says_when_mvir_ran_out_of_epochs(tmp_path, monkeypatch, epochs, cut_short):
    monkeypatch.chdir(tmp_path)
    settings = {"views": 8, "tuned_layers": 0, "view_overlap": 0.5, "epochs": epochs}
    analysis = analysis_of({"mvir": [("MViR", settings, 20)], "probe": [("probe", {}, 10)]})
    assert ("mvir.epochs stopped it" in answers.mvir(analysis)[-1]) == cut_short


@pytest.mark.parametrize(("cells", "drawn"), [(2, False), (6, True)])
def test_a_few_cells_get_no_box_plot(tmp_path, monkeypatch, cells, drawn):
    monkeypatch.chdir(tmp_path)
    stages = grid("jointAAE", *((latent, 0.0, 1.0) for latent in range(cells))) | {"baselines": [("majority", {}, 50)]}
    analysis = analysis_of(stages)
    assert bool(paper_figures.accuracy_by_autoencoder(analysis)) == drawn


def test_a_frozen_ablation_is_compared_with_frozen_mvir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = config.load(CHECKOUT / "params.yaml")
    frozen = {"views": params.views, "layers": params.mvir.layers, "tuned_layers": 0, "view_overlap": 0.5}
    ablations = [("MViR", frozen, 20), ("w/o MVR", frozen, 40)]
    analysis = analysis_of({"mvir": [("MViR", frozen | {"tuned_layers": 2}, 0)], "mvir_ablations": ablations})
    table = study_tables.mvir_study(analysis, "mvir_ablations", "")
    assert [row[-2:] for row in table.rows] == [["0.50", "the same"], ["0.50", "-20.0 (p < 0.01)"]]
    assert "frozen backbones" in table.note


def test_datasets_are_set_side_by_side_and_a_pair_that_was_not_scored_says_why(tmp_path):
    def chapter(name, **accuracies):
        scores = {method: {"accuracy": score, "macro_f1": score - 0.1} for method, score in accuracies.items()}
        return Chapter([], [], Part("", [], []), {name: scores})

    scores = [f"{metric}{end}" for metric in ("accuracy", "macro_f1") for end in ("", "_low", "_high")]
    lines = [
        f"trained_on,trained_target,tested_on,tested_target,method,items,overlap,{','.join(scores)},note",
        *(
            f"true,label,b,label,{method},1200,3,0.{digit},0.1,0.9,0.{digit}5,0.2,0.8,"
            for digit, method in enumerate(("majority", "detector", "baseline"), 5)
        ),
        "true,label6,b,label,,,0,,,,,,,The classes differ.",
    ]
    (tmp_path / "transfer.csv").write_text("\n".join(lines))
    chapters = [chapter("true", detector=0.9, majority=0.5), chapter("b", mvir=0.7, detector=0.8)]
    part = comparison_part(chapters, tmp_path / "transfer.csv")
    methods, transfer = part.tables()
    assert methods.rows == [
        ["Majority class", "0.500 / 0.400", ""],
        ["MViR", "", "0.700 / 0.600"],
        ["Detector", "0.900 / 0.800", "0.800 / 0.700"],
    ]
    accuracy, macro_f1 = (dict(zip(transfer.header, row, strict=True)) for row in transfer.rows)
    assert (accuracy["Trained on"], accuracy["Items"], accuracy["Overlap"]) == ("true", "1,200", "3")
    assert (accuracy["Detector"], macro_f1["TF-IDF baseline"]) == ("0.600 (0.100 to 0.900)", "0.750 (0.200 to 0.800)")
    assert part.sections[-1].blocks[0].text.startswith("In 0 of 1 pairs")
    assert part.sections[-1].blocks[-1].text == "Not scored: true (label6) on b. The classes differ."
