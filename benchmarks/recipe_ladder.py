"""jointAAE-70 from the paper's recipe to Veriview's, one change at a time.

In a workspace whose views are built, with the checkout on PYTHONPATH: python -m benchmarks.recipe_ladder liar
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from pipeline import config
from pipeline.studies.cells import classify
from pipeline.studies.latents import new_model, representation, training_unit
from pipeline.studies.results import choose, over_seeds, score_table
from pipeline.studies.study import Study

# Each step takes these parameters from the default preset, and the rest from the step before.
STEPS = {
    "The paper's recipe": (),
    # First, because the authors' L1 solver can take over ten minutes on a half-trained latent.
    "Classifiers sized to the data": ("grid.recipe",),
    "Balanced scaling": ("scaling",),
    "Spectral start, early stopping": ("training.",),
}


def with_values(params: config.Params, values: dict[str, Any]) -> config.Params:
    nested = params.model_dump()
    for name, value in values.items():
        section, _, key = name.rpartition(".")
        (nested[section] if section else nested)[key] = value
    return config.parse(nested)


def main(name: str) -> None:
    default, paper = (config.read_yaml(Path(f"presets/{preset}.yaml")) for preset in ("default", "paper"))
    varied = tuple(prefix for prefixes in STEPS.values() for prefix in prefixes)
    params = with_values(config.load(), {key: value for key, value in paper.items() if key.startswith(varied)})
    print("| Step | Mean of the seven classifiers | Validation's choice | Its accuracy |\n|---|---|---|---|")
    for title, prefixes in STEPS.items():
        params = with_values(params, {key: value for key, value in default.items() if key.startswith(prefixes)})
        study, seed = Study.open(params, name), params.seeds[0]
        targets = {"label": study.dataset.targets["label"]}
        study.dataset = replace(study.dataset, facts=study.dataset.facts | {"targets": targets})
        trained = study.executor.one(
            training_unit(study, new_model(study, "jointAAE", 70, seed), params.text_views), title
        )
        cells = over_seeds(score_table(study.dataset, classify(study, [representation("", seed, {}, trained)], title)))
        best, mean = choose(cells, params.choose_by), cells.select(pl.mean("test_accuracy")).item()
        assert best is not None
        print(f"| {title} | {mean:.3f} | {best['classifier']} | {best['test_accuracy']:.3f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
