"""MViR and its studies: the ablations (Table 3), the layers (Table 4) and the views (Figure 3)."""

from collections import defaultdict
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from pipeline.config import Params
from pipeline.fitted import State
from pipeline.items.classes import FAKE
from pipeline.store.fingerprint import Shared
from pipeline.store.state import save_state
from pipeline.store.units import Failure, Unit
from pipeline.studies.mvir_inputs import load_posts
from pipeline.studies.probe import Probe, held_out, predictions
from pipeline.studies.results import Outcome, save_results
from pipeline.studies.study import Study

FULL = "MViR"
ABLATIONS: dict[str, dict[str, Any]] = {
    FULL: {},
    "w/o MVR": {"without": "mvr"},
    "w/o MVFF": {"without": "mvff"},
    "w/o MVA": {"without": "mva"},
    "maximum real probability": {"decision": "real"},
    "average probability": {"decision": "mean"},
}


def stage_name(part: str) -> str:
    return "mvir" if part == "main" else f"mvir_{part}"


def model_file(folder: Path, target: str) -> Path:
    return folder / f"model-{target}.safetensors"


def _variants(params: Params, part: str, classes: list[str]) -> dict[str, dict[str, Any]]:
    if part == "main":
        return {FULL: {}}
    if part == "ablations":
        # With no fake class to call, the views are averaged already.
        return {name: changes for name, changes in ABLATIONS.items() if "decision" not in changes or FAKE in classes}
    return {f"{value} {part}": {part: value} for value in sorted(getattr(params.mvir_studies, part).values)}


def _deciding_class(classes: list[str], decision: str) -> int | None:
    """The class whose highest probability over the views decides. None averages the views."""
    if FAKE not in classes:
        return None
    other = next(name for name in classes if name != FAKE)
    return {"fake": classes.index(FAKE), "real": classes.index(other), "mean": None}[decision]


def _settings(params: Params, classes: list[str], decision: str = "fake", **changes: Any) -> dict[str, Any]:
    usual = params.mvir.model_dump(exclude={"enabled", "residual", "tuned_layers"}) | {"views": params.views}
    return usual | {"classes": len(classes), "deciding_class": _deciding_class(classes, decision)} | changes


def _average_overlaps(outcomes: list[Outcome]) -> None:
    """A cell's row shows the settings of its first seed, so every seed is given the mean overlap of them all."""
    cells = defaultdict(list)
    for outcome in outcomes:
        if outcome.settings.get("view_overlap") is not None:
            cells[outcome.target, outcome.cell].append(outcome.settings)
    for seeds in cells.values():
        mean = fmean(settings["view_overlap"] for settings in seeds)
        for settings in seeds:
            settings["view_overlap"] = mean


def run_mvir(study: Study, part: str) -> None:
    # Imported here, so that a skipped stage does not wait for torch.
    from pipeline.mvir.model import MViR
    from pipeline.studies.mvir_fitting import fit_mvir

    dataset, params, probe = study.dataset, study.params, Probe(study)
    tuned_layers = params.mvir.tuned_layers if part == "main" or params.mvir_studies.tuned else 0
    common = {"posts": Shared(load_posts(study, tuned=tuned_layers > 0)), "hardware": study.executor.hardware}
    outcomes, units = [], []
    for (target, classes), seed in product(dataset.targets.items(), params.seeds):
        data = {
            "rows": dataset.rows["train"],
            "labels": dataset.labels(target, "train"),
            "valid": (dataset.rows["valid"], dataset.labels(target, "valid")),
            "held": held_out(study),
            "prior": probe.prior(target, seed) if params.mvir.residual else None,
        }
        for name, changes in _variants(params, part, classes).items():
            model = MViR(seed=seed, **_settings(params, classes, **changes))
            shown = {"study": part, "views": model.views, "layers": model.layers, "tuned_layers": tuned_layers}
            outcomes.append(Outcome(target, seed, name, shown))
            units.append(Unit(fit_mvir, {"model": model} | common | data))
    models: dict[str, State] = {}
    for outcome, result in zip(outcomes, study.executor.run(units, "MViR runs", tolerant=True), strict=True):
        if isinstance(result, Failure):
            outcome.error = result.reason
            continue
        outcome.predicted = predictions(study, result["log_probabilities"])
        outcome.curve = result["model"]["learned"]["curve_"]
        outcome.settings |= {"view_overlap": result["view_overlap"], "epochs": len(outcome.curve)}
        if part == "main":
            models.setdefault(outcome.target, result["model"])
    _average_overlaps(outcomes)
    folder = save_results(dataset, stage_name(part), outcomes).folders[0]
    for target, state in models.items():
        save_state(model_file(folder, target), state)
