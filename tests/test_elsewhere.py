"""One small study with images, MViR and tuning: offline, on a cluster over TLS, and on a pretend card.

The stages run in this process. The tests marked `whole` do the same through `dvc repro`: pytest -m whole
"""

import json
import shutil
import subprocess
import sys
import urllib.request

import numpy as np
import polars as pl
import pytest
from lab import running_lab
from pretend_card import pretend_card
from tiny_hub import IMAGE, PAIR, TEXT, forget_models, tiny_hub, tiny_study
from workspaces import Workspace

from pipeline.announcing import announce
from pipeline.store.state import load_state
from pipeline.views.backbone import revision_of
from pipeline.views.hub import model_path

MODEL = "models/mine/label"


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """Its models are cached, and it has heard nothing since."""
    with tiny_hub(tmp_path_factory.mktemp("hub")) as served:
        served.with_models()
        for model in (TEXT, IMAGE, PAIR):
            model_path(model, revision_of(model))
        served.requests.clear()
        yield served


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A workspace that has not been run, and its table."""
    return tiny_study(tmp_path_factory.mktemp("study"))


@pytest.fixture
def copy(study, tmp_path):
    def copied(name, changes=None):
        workspace = Workspace(shutil.copytree(study[0].root, tmp_path / name))
        workspace.set(changes or {})
        return workspace

    yield copied
    forget_models()


@pytest.fixture(scope="module")
def local(study, hub, tmp_path_factory):
    workspace = Workspace(shutil.copytree(study[0].root, tmp_path_factory.mktemp("local") / "ws"))
    workspace.train("mine")
    return workspace


@pytest.fixture(scope="module")
def lab(hub, tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("lab")) as running:
        running.environment |= hub.environment
        running.worker("plain"), running.worker("card", gpu=True)
        running.wait_for(2)
        yield running


def predicted(workspace, table, *flags):
    scored = workspace.veriview("predict", MODEL, table, "--text", "text", "--image", "image", *flags)
    return pl.read_csv(scored.encode())["probability"].to_numpy()


def assert_same_scores(ours, theirs):
    files = sorted(file.relative_to(ours.root) for file in ours.root.glob("data/results/**/scores.parquet"))
    assert {"grid", "mvir", "detector"} <= {file.parts[3] for file in files}
    assert ours.units("fit_fold").keys() == theirs.units("fit_fold").keys()
    folds = [load_state(file) for file in theirs.root.glob(".work/units/fit_fold/*.safetensors")]
    assert any(fold["learner"] for fold in folds)  # tuning's, which are kept
    for file in files:
        assert pl.read_parquet(ours.root / file).equals(pl.read_parquet(theirs.root / file)), file


def assert_no_unit_failed(workspace):
    for file in workspace.root.glob("data/results/**/scores.parquet"):
        assert pl.read_parquet(file)["error"].drop_nulls().to_list() == [], file


def served_once(workspace, environment):
    command = [sys.executable, "-m", "pipeline", "serve", MODEL, "--port", "0"]
    environment = workspace.environment(**environment)
    with subprocess.Popen(command, cwd=workspace.root, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().partition(",")[0].rpartition(" ")[2]
            body, headers = b'{"items": [{"text": "hoax bank"}]}', {"Content-Type": "application/json"}
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(urllib.request.Request(f"{address}/predict", body, headers)) as answer:
                return json.load(answer)["items"]
        finally:
            server.terminate()


def test_training_predicting_and_serving_send_the_hub_nothing(local, hub, study):
    assert_no_unit_failed(local)
    assert local.json(f"{MODEL}/detector.json")["backbones"]
    forget_models()
    assert len(predicted(local, study[1])) == 60 and len(served_once(local, hub.environment)) == 1
    assert hub.requests == []


def test_predicting_on_a_card(local, study, capsys):
    on_host = predicted(local, study[1], "--device", "cpu")
    announce.cache_clear(), capsys.readouterr()
    with pretend_card(count=2) as cards:
        on_card = predicted(local, study[1], "--device", "cuda:1")
    forget_models()
    assert cards.operations and capsys.readouterr().err.count("Computing on cuda:1 (Pretend Card) in float32") == 1
    np.testing.assert_allclose(on_card, on_host, atol=1e-2)


def test_two_workers_give_the_local_scores(local, lab, copy, hub, study):
    remote = copy("remote", {"compute.scheduler": str(lab.file)})
    remote.train("mine")
    assert_same_scores(local, remote)
    assert np.array_equal(predicted(local, study[1]), predicted(remote, study[1])) and hub.requests == []
    assert all(lab.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_machine_with_no_gpu_trains_on_a_worker_that_has_one(lab, copy, study, capsys):
    remote = copy("remote", {"compute.scheduler": str(lab.file), "compute.device": "auto"})
    remote.train("mine")
    assert capsys.readouterr().err.count("Computing on the cluster's GPUs in float32, as a worker offers") == 1
    assert_no_unit_failed(remote)
    assert np.isfinite(predicted(remote, study[1])).all()


@pytest.mark.whole
def test_dvc_repro_offline_and_on_two_workers(lab, copy, hub, study):
    here, remote = copy("here"), copy("remote", {"compute.scheduler": str(lab.file)})
    for workspace in (here, remote):
        assert workspace.run("dvc", "repro", **lab.environment).stdout.count("Computing on") == 1
    assert_same_scores(here, remote)
    assert here.json("metrics/summary.json") == remote.json("metrics/summary.json")
    flags = ("--text", "text", "--image", "image")
    here.run(sys.executable, "-m", "pipeline", "predict", MODEL, study[1], *flags, **hub.environment)
    assert len(served_once(here, hub.environment)) == 1 and hub.requests == []
