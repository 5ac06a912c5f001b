"""requirements-scoring.txt against what scoring imports."""

import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from test_dag import importable
from workspaces import CHECKOUT

from pipeline.store.code import reachable

ENTRIES = [f"pipeline.cli.{name}" for name in ("main", "predict", "explain", "serve")] + ["pipeline.predicting.public"]
# The manual installs the first three itself. The others are imported only to fit.
NOT_LISTED = {"torch", "torchvision", "timm", "gensim", "pytorch-optimizer"}


def names(requirements):
    return {canonicalize_name(Requirement(line).name) for line in requirements if not line.startswith("#")}


def test_the_scoring_install_has_every_library_that_scoring_imports():
    listed = names((CHECKOUT / "requirements-scoring.txt").read_text().splitlines())
    required = names(tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"])
    packages = {name.split(".")[0] for module in importable(*ENTRIES) for name in reachable(module)}
    providers = packages_distributions()
    imported = {
        canonicalize_name(name)
        for package in packages - sys.stdlib_module_names - {"pipeline"}
        for name in providers[package]
    }
    assert imported & required - NOT_LISTED <= listed <= required
