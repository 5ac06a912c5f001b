"""A real Dask scheduler and two workers on loopback, each in a folder of its own."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from distributed import Client
from workspaces import CHECKOUT, PLAIN, Workspace, posts, write_csv

from pipeline.config import Compute
from pipeline.errors import UserError
from pipeline.executor import Executor

GRID = PLAIN | {
    "autoencoders": ["jointAAE", "mVAE"],
    "grid.latents": [2, 3, 4, 5, 6],
    "grid.classifiers": ["logistic", "random_forest", "extra_trees"],
    "compute.threads": 1,
}


class Lab:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.file = folder, stack, folder / "scheduler.json"
        self.start(
            "scheduler", folder / "scheduler", "--port", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        )
        self.client = stack.enter_context(Client(scheduler_file=str(self.file), timeout=60, set_as_default=False))

    def start(self, role, folder, *flags):
        folder.mkdir(exist_ok=True)
        command = [sys.executable, "-m", "dask", role, "--host", "127.0.0.1", "--scheduler-file", self.file, *flags]
        process = subprocess.Popen(
            command, cwd=folder, env=os.environ | {"PYTHONPATH": str(folder)}, stderr=subprocess.DEVNULL
        )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def worker(self, name, edit=""):
        code = shutil.copytree(CHECKOUT / "pipeline", self.folder / name / "pipeline")
        with (code / "matrices.py").open("a") as file:
            file.write(edit)
        return self.start(
            "worker",
            code.parent,
            "--nthreads",
            "1",
            "--no-nanny",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        )


@pytest.fixture
def lab(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Lab(tmp_path, stack)


def kill_at_the_next_cell(workspace, process):
    """Returns the cells that were finished by then."""
    before, deadline = len(workspace.units("fit_cell")), time.monotonic() + 120
    while len(workspace.units("fit_cell")) == before and time.monotonic() < deadline:
        time.sleep(0.002)
    process.kill()
    process.wait()
    return workspace.units("fit_cell")


def test_a_cluster_gives_the_local_scores_even_if_the_client_and_a_worker_die(lab, tmp_path):
    workers = [lab.worker("first"), lab.worker("second")]
    local = Workspace.new(tmp_path / "local")
    local.add("mine", write_csv(tmp_path / "a.csv", posts(200)))
    local.set(GRID)
    remote = Workspace(shutil.copytree(local.root, tmp_path / "remote"))
    remote.set({"compute.scheduler": str(lab.file)})
    local.features("mine")
    for name in GRID["autoencoders"]:
        local.stage("grid", "mine", name)
    lab.client.wait_for_workers(2, timeout=60)
    remote.features("mine")

    client = subprocess.Popen([sys.executable, "-m", "stages.grid", "mine", "jointAAE"], cwd=remote.root)
    finished, models = kill_at_the_next_cell(remote, client), remote.units("fit_autoencoder")
    assert 0 < len(finished) < 15 and len(models) == 10
    remote.stage("grid", "mine", "jointAAE")

    with ThreadPoolExecutor(1) as pool:
        killed = pool.submit(kill_at_the_next_cell, remote, workers[0])
        remote.stage("grid", "mine", "mVAE")
    assert 15 < len(killed.result()) < 30
    assert finished.items() <= remote.units("fit_cell").items() and models == remote.units("fit_autoencoder")
    assert remote.units("fit_cell").keys() == local.units("fit_cell").keys()
    for name in GRID["autoencoders"]:
        file = f"data/results/mine/grid/{name}/scores.parquet"
        ours, theirs = (pl.read_parquet(own.root / file) for own in (local, remote))
        assert ours.equals(theirs) and ours["error"].null_count() == 15


def test_an_unsuitable_cluster_is_refused_in_time(lab):
    def connect(scheduler=lab.file, **settings):
        return Executor(Compute(scheduler=str(scheduler), timeout=1, **settings)).cluster

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Dask scheduler answered"):
            connect(f"tcp://127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(UserError, match="does not exist"):
        connect(lab.folder / "absent.json")
    with pytest.raises(UserError, match="had no worker for 1 s"):
        connect()
    lab.worker("edited", "CHANGED = 1\n")
    lab.client.wait_for_workers(1, timeout=60)
    with pytest.raises(UserError, match="no worker with a GPU"):
        connect(device="cuda")
    with pytest.raises(UserError, match="runs other code than this workspace: pipeline"):
        connect()
