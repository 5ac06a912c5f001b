"""dvc.yaml against what each stage really reads. A missing dependency leaves a stale result, a spare one a rerun."""

import ast
import contextlib
import itertools
import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from inspect import isfunction
from pathlib import Path

import polars as pl
import pytest
from tiny_hub import tiny_hub, tiny_study
from workspaces import CHECKOUT, posts, write_csv

from pipeline import config
from pipeline.store import state
from pipeline.store.code import reachable, source_file

STAGES = {
    name: stage.get("do", {}) | stage for name, stage in config.read_yaml(CHECKOUT / "dvc.yaml")["stages"].items()
}
# These only check or print.
WITH_RESULTS = [name for name in STAGES if name not in ("protect", "configure", "check")]
# These say where work runs, where it is put and how it is shown, and change no result.
PLUMBING = {
    "announcing",
    "cluster",
    "errors",
    "executor",
    "harness",
    "layout",
    "progress",
    "startup",
    "wording",
    "worker",
}
# Only `prepare` is run after the checks by name: every other stage follows it.
ORDER_ONLY = {"data/prepared/checked.txt"}
# A dependency's files hold these, or their hashes: the item table its source and images, and a view its settings.
CARRIED = {"data/prepared": {"sources", "data/raw"}, "data/features": {"view_settings"}}
# A view's pass also leaves in the cache the tokens that tuning will need. Its output is the same.
CACHE_ONLY = {"view": {"tuning", "text_views", "detector.model", "detector.ignore_style"}}
# It is read only for ISOT.
CONDITIONAL = {"keep_dateline"}
SWEEPS = ("layers", "views")


def registered(module):
    """The modules that a registry names in strings, such as "svm:Svm"."""
    for node in ast.walk(ast.parse(source_file(module).read_bytes())):
        if isinstance(node, ast.Constant) and re.fullmatch(r"[\w.]+:\w+", str(node.value)):
            name = node.value.partition(":")[0]
            yield from (full for full in (name, f"{module.rpartition('.')[0]}.{name}") if source_file(full).is_file())


def importable(*entries):
    """The modules of ours that these can import, by a statement or through a registry."""
    modules, waiting = set(), set(entries)
    while waiting:
        fresh = {module for module in reachable(waiting.pop()) if source_file(module).is_file()} - modules
        modules |= fresh
        waiting |= {name for module in fresh for name in registered(module)}
    return modules


def code_read(stage):
    """Each package or top-level module that the stage can import."""
    paths = (source_file(module).relative_to(CHECKOUT) for module in importable(STAGES[stage]["cmd"].split()[2]))
    return {"/".join(path.parts[:2]) for path in paths if len(path.parts) > 2 or path.stem not in PLUMBING}


@pytest.mark.parametrize("stage", WITH_RESULTS)
def test_a_stage_depends_on_the_code_that_it_imports(stage):
    assert {path for path in STAGES[stage]["deps"] if path.startswith(("pipeline/", "stages/"))} == code_read(stage)


def test_a_new_reader_reruns_only_prepare():
    assert [stage for stage in WITH_RESULTS if "pipeline/datasets" in code_read(stage)] == ["prepare"]


@dataclass
class Run:
    """One expansion of a stage, with what it declares and what it was seen to read."""

    stage: str
    words: list
    deps: set
    outs: set
    params: set
    files_read: set = field(default_factory=set)
    params_read: set = field(default_factory=set)

    @property
    def carried(self):
        return {name for folder, names in CARRIED.items() if overlaps(folder, self.deps, "/") for name in names}


def expansions(stage, params):
    def values(listed):
        return getattr(params, listed[2:-1]) if isinstance(listed, str) else listed

    declared = STAGES[stage]
    axes = {f"item.{name}": listed for name, listed in declared.get("matrix", {}).items()}
    axes |= {"item": declared["foreach"]} if "foreach" in declared else {}
    for combination in itertools.product(*map(values, axes.values())):
        item = dict(zip(axes, combination, strict=True))

        def filled(entries, item=item):
            names = (entry if isinstance(entry, str) else next(iter(entry)) for entry in entries)
            return [re.sub(r"\$\{(.+?)\}", lambda found: item[found[1]], name) for name in names]

        module, *words = filled(declared["cmd"].split()[2:])
        outs = [entry for kind in ("outs", "metrics", "plots") for entry in declared.get(kind, [])]
        listed = (filled(declared.get("deps", [])), filled(outs), filled(declared.get("params", [])))
        yield Run(stage, [module.removeprefix("stages."), *words], *map(set, listed))


class Watched:
    """Stands in for a section of the parameters, and notes which of its values are read."""

    def __init__(self, section, read, path=""):
        self.section, self.read, self.path = section, read, path

    def __getattr__(self, name):
        value = getattr(self.section, name)
        if isfunction(method := vars(type(self.section)).get(name)):
            return partial(method, self)
        if name not in type(self.section).model_fields:
            self.read.add(self.path.rstrip("."))
        elif isinstance(value, config.Section):
            return Watched(value, self.read, f"{self.path}{name}.")
        else:
            self.read.add(f"{self.path}{name}")
        return value


@contextlib.contextmanager
def watching_files(opened):
    """Python reports what it opens itself. Polars and safetensors open theirs in Rust."""
    listeners = [opened]
    sys.addaudithook(lambda event, given: event == "open" and listeners and opened.append(given[0]))

    def noting(function):
        def call(paths, *more, **options):
            opened.extend(paths if isinstance(paths, list) else [paths])
            return function(paths, *more, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for module, name in ((pl, "read_parquet"), (pl, "scan_parquet"), (pl, "read_csv"), (state, "safe_open")):
            patch.setattr(module, name, noting(getattr(module, name)))
        yield
    listeners.clear()


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Every stage, switched on, for a dataset with images and one without."""
    folder, opened, found = tmp_path_factory.mktemp("dag"), [], defaultdict(list)
    workspace, _ = tiny_study(folder)
    workspace.add("plain", write_csv(folder / "plain.csv", posts(60, seed=1)))
    studies = ("subsets", "single_views", "references", *(f"mvir_studies.{name}" for name in SWEEPS))
    workspace.set({f"{name}.enabled": True for name in (*studies, "mvir_studies.ablations")} | {"subsets.latent": 2})
    workspace.set({"mvir.tuned_layers": 1, "subsets.search": "greedy"})
    workspace.set({f"mvir_studies.{name}.values": [2] for name in SWEEPS})
    params = workspace.params
    with tiny_hub(folder / "hub") as hub, watching_files(opened):
        hub.with_models()
        for run in (run for stage in STAGES if stage != "protect" for run in expansions(stage, params)):
            opened.clear()
            workspace.stage(*run.words, params=Watched(params, run.params_read))
            paths = (
                workspace.root / path
                for path in opened
                if isinstance(path, str | Path) and Path(path).suffix != ".draft"
            )
            inside = (str(path.relative_to(workspace.root)) for path in paths if path.is_relative_to(workspace.root))
            run.files_read = {path for path in inside if path.startswith(("data/", "models/", "metrics/"))}
            found[run.stage].append(run)
    return found


def overlaps(name, others, separator):
    """Whether one of the others is the name, holds it, or is part of it."""
    return any(
        f"{name}{separator}".startswith(f"{other}{separator}") or other.startswith(f"{name}{separator}")
        for other in others
    )


@pytest.mark.parametrize("stage", WITH_RESULTS)
def test_a_stage_depends_on_the_data_that_it_opens(runs, stage):
    for run in runs[stage]:
        assert not {path for path in run.files_read if not overlaps(path, run.deps | run.outs | run.carried, "/")}
    spare = (
        {path for path in run.deps - ORDER_ONLY if path.startswith(("data/", "models/"))}
        - {path for path in run.deps if overlaps(path, run.files_read, "/")}
        for run in runs[stage]
    )
    # The links in data/pretrained stand for local models, which are opened by their own paths.
    assert set.intersection(*spare) <= {"data/pretrained"}


@pytest.mark.parametrize("stage", WITH_RESULTS)
def test_a_stage_depends_on_the_parameters_that_it_reads(runs, stage):
    for run in runs[stage]:
        read = {name for name in run.params_read if name == "compute.precision" or not name.startswith("compute")}
        assert not {
            name for name in read if not overlaps(name, run.params | run.carried | CACHE_ONLY.get(stage, set()), ".")
        }
    spare = ({name for name in run.params if not overlaps(name, run.params_read, ".")} for run in runs[stage])
    assert set.intersection(*spare) <= CONDITIONAL
