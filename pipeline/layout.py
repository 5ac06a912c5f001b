"""Where things are in a workspace. Paths are relative to its root, as in dvc.yaml."""

import os
from pathlib import Path

PARAMS = Path("params.yaml")
LOCK = Path("dvc.lock")
PRESETS = Path("presets")
RAW = Path("data/raw")
PRETRAINED = Path("data/pretrained")
PREPARED = Path("data/prepared")
FEATURES = Path("data/features")
RESULTS = Path("data/results")
SET_ASIDE = Path("data/set-aside")
MODELS = Path("models")
METRICS = Path("metrics")


def view_folder(dataset: str, view: str) -> Path:
    return FEATURES / dataset / "views" / view


def work() -> Path:
    """The unit cache. A queued experiment runs in a copy, and finds the workspace's through DVC_ROOT."""
    return Path(os.environ.get("VERIVIEW_WORK") or Path(os.environ.get("DVC_ROOT", ".")) / ".work")
