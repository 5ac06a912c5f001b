"""A real Dask scheduler and two workers on loopback, each in a folder of its own."""

import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from lab import running_lab
from workspaces import PLAIN, Workspace, posts, write_csv

from pipeline.config import Compute
from pipeline.errors import UserError
from pipeline.executor import Executor
from pipeline.store.units import Unit

GRID = PLAIN | {
    "autoencoders": ["jointAAE", "mVAE"],
    "grid.latents": [2, 3, 4, 5, 6],
    "grid.classifiers": ["logistic", "random_forest", "extra_trees"],
    "compute.threads": 1,
}


@pytest.fixture
def lab(tmp_path):
    with running_lab(tmp_path / "lab") as running:
        yield running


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
    lab.wait_for(2)
    remote.features("mine")

    command = [sys.executable, "-m", "stages.grid", "mine", "jointAAE"]
    client = subprocess.Popen(command, cwd=remote.root, env=os.environ | lab.environment)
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
        ours, theirs = (pl.read_parquet(workspace.root / file) for workspace in (local, remote))
        assert ours.equals(theirs) and ours["error"].null_count() == 15


def test_an_unsuitable_cluster_is_refused_in_time(lab):
    def connect(scheduler=lab.file, **settings):
        return Executor(Compute(scheduler=str(scheduler), timeout=1, **settings)).cluster

    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="No Dask scheduler answered"):
            connect(f"tls://127.0.0.1:{closed.getsockname()[1]}")
    with pytest.raises(UserError, match="does not exist"):
        connect(lab.folder / "absent.json")
    with pytest.raises(UserError, match="had no worker for 1 s"):
        connect()
    lab.worker("edited", "CHANGED = 1\n")
    lab.wait_for(1)
    with pytest.raises(UserError, match="no worker with a GPU"):
        connect(device="cuda")
    with pytest.raises(UserError, match="runs other code than this workspace: pipeline"):
        connect()


def test_a_paused_worker_and_a_dead_scheduler_end_in_a_message_and_the_next_run_resumes(lab, tmp_path):
    def square(number):
        time.sleep(0.1)
        return {"square": number**2}

    def limit_memory(size, dask_worker):
        dask_worker.memory_manager.memory_limit = size

    def run():
        executor = Executor(Compute(scheduler=str(lab.file), timeout=3), tmp_path / ".work")
        try:
            return [result["square"] for result in executor.run(units, "Squares")]
        finally:
            executor.cluster.close()

    def finished():
        return Workspace(tmp_path).units("square")

    def interrupted_by(mishap, message):
        before = len(finished())
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(run)
            while len(finished()) == before and not running.done():
                time.sleep(0.01)
            mishap()
            with pytest.raises(UserError, match=message):
                running.result(timeout=30)
        assert before < len(finished()) < len(units)

    units = [Unit(square, {"number": number}) for number in range(40)]
    lab.worker("first")
    lab.wait_for(1)
    interrupted_by(lambda: lab.client.run(limit_memory, 1), "has been paused for 3 s.*--memory-limit")
    lab.client.run(limit_memory, 10**10)
    interrupted_by(lab.scheduler.kill, "scheduler at .* went away")
    kept = finished()
    lab.start_scheduler()
    lab.worker("second")
    lab.wait_for(1)
    assert run() == [number**2 for number in range(40)] and kept.items() <= finished().items()
