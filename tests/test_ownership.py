"""What a run and `veriview clean` may delete. Small stages stand in for all of the pipeline but its first."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML
from workspaces import Workspace

from pipeline import config
from pipeline.executor import Executor
from pipeline.matrices import Ragged
from pipeline.store.claims import claiming
from pipeline.store.ownership import not_in_cache, set_aside
from pipeline.store.shards import ShardStore
from pipeline.store.units import Unit

OUTPUTS = ["models/${item}", "data/results/${item}/grid"]


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


def set_aside_files():
    files = (path for path in Path("data/set-aside").glob("*/**/*") if path.is_file())
    return {"/".join(path.parts[3:]): path.read_text() for path in files}


@pytest.fixture
def ran(workspace):
    stage = {
        "cmd": [f"mkdir -p {folder} && echo {folder} > {folder}/made.txt" for folder in OUTPUTS],
        "deps": ["data/prepared/protected.txt"],
        "outs": OUTPUTS,
    }
    protect = config.read_yaml(Path("dvc.yaml"))["stages"]["protect"]
    YAML().dump({"stages": {"protect": protect, "make": {"foreach": "${datasets}", "do": stage}}}, Path("dvc.yaml"))
    workspace.set({"datasets": ["mine", "other"], "sources.mine.reader": "demo", "sources.other.reader": "demo"})
    workspace.run("dvc", "repro")
    return workspace


def test_every_stage_comes_after_the_one_that_protects(workspace):
    from dvc.repo import Repo
    from networkx import ancestors

    with Repo() as repo:
        stages = {stage.addressing: stage for stage in repo.index.stages}
        assert ancestors(repo.index.graph, stages.pop("protect")) == set(stages.values())


def test_a_run_deletes_no_file_of_the_users(ran):
    inside = {"models/mine/notes.txt": "mine", "data/results/other/grid/deep/plot.txt": "a plot"}
    beside = {"data/results/my_notes/a.txt": "notes", "data/results/backup/made.txt": "models/mine\n"}
    for path, text in (inside | beside).items():
        write(path, text)
    ran.set({"datasets": ["mine"]})
    said = ran.run("dvc", "repro").stdout
    assert set_aside_files() == inside and "Moved models/mine/notes.txt" in said and "Running stage 'make" not in said
    assert {path: Path(path).read_text() for path in beside} == beside
    assert not Path("data/results/other").exists() and Path("models/other/made.txt").exists()
    assert "set-aside" not in ran.run("git", "status", "--porcelain", "--untracked-files").stdout


def test_an_experiment_on_another_dataset_keeps_the_detector(ran):
    ran.run("dvc", "exp", "run", "-S", "datasets=[other]")
    assert Path("models/mine/made.txt").read_text() == "models/mine\n"


def test_only_content_that_the_cache_really_holds_counts_as_held(workspace):
    held, edited, damaged, lost = (write(f"data/raw/x/{name}", name) for name in ("held", "edited", "damaged", "lost"))
    workspace.run("sh", "-ec", "dvc add data/raw/x; dvc unprotect data/raw/x")
    cached = {path.read_text(): path for path in Path(".dvc/cache").rglob("*") if path.is_file()}
    edited.write_text("changed")
    cached["lost"].unlink()
    cached["damaged"].unlink()
    cached["damaged"].write_text("other bytes")
    (link := held.with_name("link")).symlink_to(workspace.root / "presets")
    files = not_in_cache(held.parent)
    assert files == [damaged, edited, link, lost]
    first = set_aside(files, "of a test")
    second = set_aside([write(edited, "again")], "of a test")
    assert [(folder / edited).read_text() for folder in (first, second)] == ["changed", "again"]
    assert list(held.parent.iterdir()) == [held] and Path("presets/quick.yaml").exists()


def test_what_a_killed_command_leaves_stays_out_of_git(workspace):
    write("data/raw/.adding-x1/posts/a.csv", "text")
    write(f"metrics/mine/.{'a' * 32}.draft", "text")
    assert not workspace.run("git", "status", "--porcelain").stdout


def double(number):
    return 2 * number


def test_clean_keeps_what_any_workspace_last_used_or_is_using(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("VERIVIEW_WORK", str(work := tmp_path / "shared"))
    (neighbour := Workspace(tmp_path / "neighbour")).root.mkdir()
    (deleted := Workspace(tmp_path / "deleted")).root.mkdir()

    def use(number):
        Executor().one(Unit(double, {"number": number}), "")
        store = ShardStore(work / "backbones" / (str(number) * 32), {"key"})
        store.add(["key"], Ragged.of([np.ones((1, 2))]), np.zeros(1, dtype=bool))

    def kept():
        units = {number for number in range(7) if not Executor().missing([Unit(double, {"number": number})])}
        return units, {int(file.parent.name[0]) for file in work.glob("backbones/*/*.safetensors")}

    runs = [(workspace, "report"), (workspace, "report"), (workspace, "grid@gone"), (neighbour, "x"), (deleted, "x")]
    for number, (own, stage) in enumerate(runs):
        with contextlib.chdir(own.root), claiming(work, stage):
            use(number)
    deleted.root.rmdir()
    users = [write(work / name, "mine") for name in ("notes.txt", "units/double/my.safetensors", "backbones/0/a.txt")]
    young, old = (write(work / f"units/double/.{digit * 32}.draft", "half") for digit in "12")
    os.utime(old, (0, 0))
    with claiming(work, "report"):
        use(5)
        assert "deleting 4 files" in workspace.veriview("clean")
    assert kept() == ({1, 3, 5}, {0, 1, 2, 3, 4, 5})
    workspace.veriview("clean", "--backbones")
    assert kept() == ({3, 5}, {3, 5})
    assert all(file.exists() for file in [*users, young]) and not old.exists()
