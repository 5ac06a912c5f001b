"""The installs that lack some libraries: the one for scoring, and one without gensim."""

import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from test_dag import importable
from workspaces import CHECKOUT, PLAIN, posts, write_csv

from pipeline.errors import UserError
from pipeline.store import code, fingerprint

ENTRIES = [f"pipeline.cli.{name}" for name in ("main", "predict", "explain", "serve")] + ["pipeline.predicting.public"]
# The manual installs the first three itself. The other is imported only to fit.
NOT_LISTED = {"torch", "torchvision", "timm", "pytorch-optimizer"}


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements if not line.startswith("#")}


def test_the_scoring_install_has_every_library_that_scoring_imports():
    listed = names((CHECKOUT / "requirements-scoring.txt").read_text().splitlines())
    required = names(tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"])
    packages = {name.split(".")[0] for module in importable(*ENTRIES) for name in code.reachable(module)}
    providers = packages_distributions()
    imported = {
        canonicalize_name(name)
        for package in packages - sys.stdlib_module_names - {"pipeline"}
        for name in providers[package]
    }
    assert imported & required - NOT_LISTED <= listed <= required


def test_without_gensim_its_views_are_named_at_the_start_and_the_others_run(workspace, tmp_path, monkeypatch):
    monkeypatch.setitem(code.LIBRARIES, "gensim", "not-installed")
    monkeypatch.setattr(fingerprint, "library_version", code.library_version.__wrapped__)
    monkeypatch.setitem(sys.modules, "gensim", None)
    workspace.add("mine", write_csv(tmp_path / "a.csv", posts(100)))
    workspace.set(PLAIN | {"text_views": ["tfidf", "fasttext"]})
    with pytest.raises(UserError, match="'fasttext' needs gensim"):
        workspace.stage("configure")
    workspace.set({"text_views": ["tfidf", "glove"]})
    workspace.train("mine")
    assert workspace.json("models/mine/label/detector.json")["versions"]["gensim"] == "absent"
