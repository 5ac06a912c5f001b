"""From a built wheel to predictions, with the README's and the manual's own commands."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest
from workspaces import CHECKOUT, PLAIN, Workspace, code_blocks, posts, read_csv, write_csv


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    """The README's commands for one's own data, run with the wheel in place of the checkout."""
    home = Workspace(tmp_path_factory.mktemp("home") / "Mes données d'été")
    write_csv(home.root / "posts.csv", posts(200), ("body", "verdict"))
    write_csv(home.root / "new.csv", [(text,) for text, _ in posts(30, seed=1)], ("body",))
    home.run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--target",
        "site",
        CHECKOUT,
    )
    installed = {"PYTHONPATH": str(home.root / "site")}
    assert "site" in home.run(sys.executable, "-c", "import pipeline; print(pipeline.__file__)", **installed).stdout
    (block,) = (block for block in code_blocks("README.md", "sh") if "veriview init" in block)
    before, _, after = block.partition("dvc repro")
    workspace = Workspace(home.root / "study")
    home.run("bash", "-ec", before, **installed)
    workspace.set(PLAIN)
    workspace.run("bash", "-ec", f"dvc repro{after}", **installed)
    return workspace


def test_the_readme_leads_to_predictions(followed):
    rows = read_csv(followed.root / "scored.csv")
    assert [row["prediction"] for row in rows] == ["fake" if "hoax" in row["body"] else "real" for row in rows]


def test_a_colleague_who_pulls_has_nothing_to_rerun(followed, tmp_path):
    followed.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    followed.run("sh", "-ec", "git add --all; git commit --message Results; dvc push")
    followed.run("git", "clone", ".", tmp_path / "clone")
    colleague = Workspace(tmp_path / "clone")
    colleague.run("dvc", "pull")
    assert set(colleague.stages_run("dvc", "repro")) <= {"protect", "configure"}
    assert (colleague.root / "models/mine/label/detector.json").exists()


def test_where_a_run_happens_invalidates_no_stage(followed):
    params = (followed.root / "params.yaml").read_text()
    followed.set({"compute.scheduler": "cluster.json", "compute.workers": 7, "compute.threads": 3})
    status = followed.run("dvc", "status", "--json").stdout
    (followed.root / "params.yaml").write_text(params)
    assert json.loads(status) == {"protect": ["always changed"]}


def test_a_wrong_parameter_or_model_stops_the_run_without_a_traceback(followed):
    params = (followed.root / "params.yaml").read_text()
    for change, message in (
        ({"mvir.haeds": 2}, "Did you mean 'heads'"),
        # A stray top-level key starts no run by itself, so a real change comes with it.
        ({"veiws": 12, "split_seed": 1}, "Did you mean 'views'"),
        (
            {"text_views": ["roberta", "tfidf"], "view_settings.roberta.model": "nobody/nothing"},
            "'nobody/nothing' cannot be loaded",
        ),
    ):
        followed.set(change)
        done = followed.run("dvc", "repro", check=False, HF_HUB_OFFLINE="1")
        (followed.root / "params.yaml").write_text(params)
        assert (
            done.returncode
            and message in done.stdout
            and "Traceback" not in done.stdout
            and "stage 'grid" not in done.stdout
        )


def test_an_eighth_autoencoder_from_the_manual_survives_being_killed(followed):
    model, line = code_blocks("docs/extending.md", "python")[:2]
    followed.extend("autoencoders/plain_ae.py", model, "autoencoders/table.py", "AUTOENCODERS", line)
    followed.set(
        {
            "autoencoders": ["plainAE", "jointAAE"],
            "detector.model": "autoencoder",
            "grid.classifiers": ["logistic", "naive_bayes"],
        }
    )
    cells, models = followed.units("fit_cell"), followed.units("fit_autoencoder")
    # Killed inside a stage. Between two, DVC may be rewriting dvc.lock, which it does in place.
    for function, before in (("fit_autoencoder", models), ("fit_cell", cells)):
        run = subprocess.Popen(
            ["dvc", "repro"],
            cwd=followed.root,
            env=followed.environment(),
            start_new_session=True,
            stdout=subprocess.DEVNULL,
        )
        while len(followed.units(function)) == len(before):
            assert run.poll() is None
            time.sleep(0.005)
        os.killpg(run.pid, signal.SIGKILL)
        run.wait()
    followed.run("dvc", "repro")
    assert cells.items() <= followed.units("fit_cell").items() and len(followed.units("fit_cell")) <= len(cells) + 2
    assert len(followed.units("fit_autoencoder").items() - models.items()) == 1
    assert followed.json("metrics/mine/details.json")["label"]["autoencoders"].keys() == {"plainAE", "jointAAE"}
    assert "plainAE" in (followed.root / "models/mine/label/MODEL_CARD.md").read_text()
    assert (
        "Scored 30 of 30"
        in followed.run(sys.executable, "-m", "pipeline", "predict", "models/mine/label", "../new.csv").stdout
    )
    with pytest.raises(SystemExit, match="python -m pipeline"):
        followed.veriview("predict", "models/mine/label", "../new.csv")
