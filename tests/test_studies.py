"""The studies and the report, with the stages run in this process."""

import os
import re
import shutil
import subprocess
from itertools import zip_longest

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score
from test_items import picture
from test_public_layouts import liar
from workspaces import PLAIN, SMALL_IMAGE_MODEL, SMALL_TEXT_MODEL, Workspace, posts, write_csv

from pipeline.classifiers.naive_bayes import NaiveBayes
from pipeline.errors import UserError
from pipeline.store.state import load_state
from pipeline.studies.verdicts import Claim

HOSTILE = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
SMALL_MVIR = {
    "tokens.model": SMALL_TEXT_MODEL,
    "regions.model": SMALL_IMAGE_MODEL,
    "compute.precision": "float32",
    "views": 2,
    "mvir.width": 16,
    "mvir.layers": 1,
    "mvir.epochs": 2,
} | {f"mvir_studies.{name}.enabled": False for name in ("ablations", "layers", "views")}


@pytest.fixture(scope="module")
def studied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studied")
    workspace = Workspace.new(folder / "ws")
    for path in liar(folder / "liar").iterdir():
        path.write_text(path.read_text().replace('\t"', f"\t{HOSTILE} "))
    workspace.veriview("add", "liar", folder / "liar")
    more = {"text_views": ["tfidf", "cv", "glove"], "autoencoders": ["jointAAE", "mvtCAE"], "grid.latents": [3, 90]}
    workspace.set(
        PLAIN | more | {"subsets.enabled": True, "subsets.latent": 5, "seeds": [0, 1], "view_settings.glove.size": 8}
    )
    workspace.train("liar")
    workspace.report("liar")
    return workspace


def table(workspace, name):
    return pl.read_csv(workspace.root / f"metrics/liar/{name}.csv")


def test_every_cell_is_in_its_table(studied):
    rows = {
        name: table(studied, name)["target"].to_list().count("label6")
        for name in ("grid", "subsets", "single_views", "references")
    }
    assert rows == {"grid": 2 * 2 * 2, "subsets": 4 * 2, "single_views": 3 * 2, "references": 3 * 2}
    assert table(studied, "references").filter(latent=90)["columns"].max() <= 59


def test_the_summary_holds_what_validation_chose_and_the_predictions_bear_it_out(studied):
    summary = studied.json("metrics/summary.json")["liar"]
    assert list(summary["label"]) == [
        "majority",
        "baseline",
        "single_view",
        "grid",
        "subset",
        "detector",
        "detector_baseline",
    ]
    assert list(summary["label"]["detector"]) == ["accuracy", "macro_f1", "fake_recall", "average_precision"]
    for target in ("label", "label6"):
        cells = table(studied, "grid").filter(target=target)
        best = cells.row(cells["valid_macro_f1"].arg_max(), named=True)
        kept = pl.read_parquet(studied.root / f"data/results/liar/grid/{best['autoencoder']}/predictions.parquet")
        seeds = kept.filter(target=target, cell=best["cell"]).partition_by("seed")
        scores = [f1_score(own["label"], own["prediction"], average="macro") for own in seeds]
        assert summary[target]["grid"]["macro_f1"] == pytest.approx(np.mean(scores), abs=1e-4)
        assert (best["test_macro_f1_sd"] or 0) == pytest.approx(np.std(scores, ddof=1), abs=1e-4)
    assert "no images" in studied.json("data/results/liar/mvir/skipped.json")["skipped"]


@pytest.mark.skipif(not shutil.which("chromium") and not os.environ.get("CI"), reason="no Chromium")
def test_the_page_opens_offline_and_users_text_stays_text(studied, tmp_path):
    page = (studied.root / "metrics/report.html").read_text()
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    # Without the page's own policy, so that the escaping is what is tested.
    probe = "<script>onload = () => document.body.dataset.drawn = "
    probe += "[...document.images].filter(image => image.naturalWidth).length</script>"
    (tmp_path / "page.html").write_text(re.sub(r"<meta http-equiv[^>]+>", probe, page))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    shown = subprocess.run(
        ["chromium", *flags, "--dump-dom", (tmp_path / "page.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    ).stdout
    assert f'data-drawn="{len(list(studied.root.glob("metrics/liar/figures/*.png")))}"' in shown
    assert "<title>Veriview report</title>" in shown and "&lt;script&gt;" in shown and '<img src="x"' not in shown
    assert shown.index("The detector labels") < shown.index("Its mistakes") < shown.index("Are all the views needed?")


def test_a_lead_is_claimed_only_where_the_test_agrees():
    said = [claim.sentence("B", 0.5) for claim in (Claim(0.1, 0.001), Claim(-0.1, 0.04), Claim(0.1, 0.06))]
    assert "beats B" in said[0] and "loses to B" in said[1] and "could be chance" in said[2] and "beats" not in said[2]


def test_the_greedy_search_tries_fewer_cells_and_scores_them_alike(studied, tmp_path, monkeypatch):
    # Three views have too few subsets for the usual number of finalists to leave any out.
    monkeypatch.setattr("pipeline.studies.subsets.FINALISTS", 1)
    copy = Workspace(shutil.copytree(studied.root, tmp_path / "copy"))
    copy.set({"subsets.search": "greedy"})
    before = copy.units("fit_cell")
    copy.stage("subsets", "liar")
    searched, every = (
        pl.read_parquet(own.root / "data/results/liar/subsets/scores.parquet") for own in (copy, studied)
    )
    assert len(searched) <= 0.75 * len(every)
    assert searched.join(every, on=["target", "cell", "seed", "test_accuracy"], how="anti").is_empty()
    assert 3 in searched["size"] and 2 in searched["size"] and copy.units("fit_cell") == before


def test_test_texts_images_and_labels_change_nothing_that_is_fitted(tmp_path):
    def with_images(rows, name, first_seed):
        images = [picture(tmp_path / f"{name}-{item}.png", first_seed + item).name for item in range(6)]
        rows = [(*row, image) for row, image in zip_longest(rows, images, fillvalue="")]
        return write_csv(tmp_path / f"{name}.csv", rows, ("text", "label", "image"))

    def fitted(name, test, first_seed):
        workspace = Workspace.new(tmp_path / name)
        files = with_images(posts(150), "rows", 0), with_images(test, "held", first_seed)
        workspace.add("mine", files[0], "--test", files[1], "--image", "image")
        workspace.set(PLAIN | SMALL_MVIR | {"text_views": ["tfidf", "word2vec", "glove"], "autoencoders": ["mVAE"]})
        workspace.set({"subsets.enabled": True, "subsets.latent": 4})
        workspace.train("mine")
        detector, results = load_state(workspace.root / "models/mine/label/state.safetensors"), "data/results/mine"
        scores = [
            pl.read_parquet(workspace.root / results / stage / "scores.parquet")
            for stage in ("grid/mVAE", "subsets", "probe", "mvir")
        ]
        baseline = workspace.root / results / "detector/baseline-label/state.safetensors"
        files = sorted(set(workspace.root.glob("data/**/*.safetensors")) - {baseline})
        parts = ("views", "members", "stacks", "threshold", "cascades", "familiarity")
        return {
            "files": [path.read_bytes() for path in files],
            "detectors": [{key: state[key] for key in parts} for state in (detector, load_state(baseline))],
            "candidates": workspace.json(f"{results}/detector/label.json")["candidates"],
            "validation": [table.select("cell", "^valid_.*$").rows() for table in scores],
            "subset_curves": pl.read_parquet(workspace.root / results / "subsets/curves.parquet").rows(),
        }

    other = [
        (f"{text} novel words {item % 3}", "fake" if item % 5 else "real")
        for item, (text, _) in enumerate(posts(60, 2))
    ]
    first, second = fitted("a", posts(60, 1), 100), fitted("b", other, 200)
    assert len(first["files"]) == 7 and first["candidates"][-1]["name"] == "mvir"
    np.testing.assert_equal(first, second)


def test_a_failed_cell_is_recorded_and_fails_the_run_after_the_report(workspace, tmp_path, monkeypatch):
    def broken(self, features, labels):
        raise MemoryError("out of room")

    monkeypatch.setattr(NaiveBayes, "learn", broken)
    workspace.add("mine", write_csv(tmp_path / "a.csv", posts(150)))
    workspace.set(PLAIN)
    workspace.train("mine")
    workspace.report("mine")
    grid = pl.read_csv(workspace.root / "metrics/mine/grid.csv")
    assert grid["error"].to_list() == [None, "MemoryError"] and grid["test_accuracy"][0] > 0
    assert "jointAAE-4/naive_bayes: MemoryError: out of room" in (workspace.root / "metrics/report.html").read_text()
    with pytest.raises(UserError, match=r"(?s)Failed cells.*out of room"):
        workspace.stage("check")
