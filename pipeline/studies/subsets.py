"""The paper's second experiment: one autoencoder on subsets of the views. Also its automatic form."""

from collections.abc import Sequence
from itertools import chain, combinations, product

import polars as pl

from pipeline.autoencoders.subsets import view_subsets
from pipeline.studies.cells import classify
from pipeline.studies.latents import representation
from pipeline.studies.results import Outcome, over_seeds, score_table
from pipeline.studies.study import Study
from pipeline.studies.subset_models import SubsetModels

Subset = tuple[str, ...]
# Latents in memory at once.
AT_ONCE = 30
# The search judges each subset by this many classifiers, and then tries the rest on this many for each target.
# With seven views and seven classifiers, that is under a fifth of all the cells.
SCOUTS, FINALISTS = 1, 18


def _evaluate(
    models: SubsetModels, subsets: Sequence[Subset], classifiers: Sequence[str], targets: Sequence[str] | None = None
) -> list[Outcome]:
    study, outcomes = models.study, []
    runs = list(product(subsets, study.params.seeds))
    for start in range(0, len(runs), AT_ONCE):
        part = runs[start : start + AT_ONCE]
        title = f"Subsets {start + 1}-{start + len(part)} of {len(runs)}"
        units = [models.unit(subset, seed) for subset, seed in part]
        trained = study.executor.run(units, title, single_threaded=study.executor.hardware.kind == "cpu", tolerant=True)
        latents = [
            representation("+".join(subset), seed, {"views": "+".join(subset), "size": len(subset)}, result)
            for (subset, seed), result in zip(part, trained, strict=True)
        ]
        outcomes += classify(study, latents, f"{title}, cells", classifiers, targets=targets)
    return outcomes


def all_subsets(study: Study) -> list[Subset]:
    names = study.view_names
    subsets = view_subsets(len(names), smallest=2, limit=study.params.subsets.limit)
    return [tuple(names[view] for view in subset) for subset in subsets]


def every_subset(study: Study) -> list[Outcome]:
    return _evaluate(SubsetModels(study), all_subsets(study), study.params.grid.classifiers)


def greedy_search(study: Study) -> list[Outcome]:
    """Drops the view that validation misses least, down to two, for each target."""
    scouts, everything = study.params.grid.classifiers[:SCOUTS], tuple(study.view_names)
    seen: dict[Subset, list[Outcome]] = {}
    models = SubsetModels(study)

    def ranked(subsets: Sequence[Subset], target: str) -> list[Subset]:
        for outcome in _evaluate(models, [subset for subset in subsets if subset not in seen], scouts):
            seen.setdefault(tuple(outcome.settings["views"].split("+")), []).append(outcome)
        cells = over_seeds(score_table(study.dataset, [one for subset in subsets for one in seen[subset]]))
        cells = cells.filter(target=target).sort(
            -pl.col(f"valid_{study.params.choose_by}"), "size", "cell", nulls_last=True
        )
        return [tuple(views.split("+")) for views in cells["views"].unique(maintain_order=True)]

    rest, finals = study.params.grid.classifiers[SCOUTS:], []
    for target in study.dataset.targets:
        current = ranked([everything], target)[0]
        while len(current) > 2:
            current = ranked(list(combinations(current, len(current) - 1)), target)[0]
    for target in study.dataset.targets if rest else []:
        finals += _evaluate(models, sorted({everything, *ranked(list(seen), target)[:FINALISTS]}), rest, [target])
    return sorted([*chain(*seen.values()), *finals], key=lambda one: one.settings["size"])
