"""The results in plain sentences. An answer opens with its verdict, and is empty if its study was not run."""

import polars as pl

from pipeline.report.analysis import Analysis
from pipeline.report.formatting import backbones, listed
from pipeline.studies.verdicts import SCORE_NAMES
from pipeline.wording import counted

# Training changed nothing if the validation objective fell by less than this share of itself.
LEAST_GAIN = 0.001
# From this overlap up, two latents span the same space, or MViR's views are copies of one another.
SAME_SPACE, SAME_VIEWS = 0.99, 0.9
# By whether the objective improved, and whether the latent left PCA's space.
TRAINING_OUTCOMES = {
    (False, False): "Training changed nothing in {}. The objective gained less than 0.1% on validation, and the "
    "latent spans the same space as PCA, so those cells only measure PCA.",
    (False, True): "Training gained less than 0.1% on its start in {}.",
    (True, False): "Training improved the objective of {}, but the latent still spans nearly the same space as PCA.",
    (True, True): "Training improved the objective of {}, and the latent differs from PCA's.",
}
CUT_SHORT = "The limit of training.epochs stopped {}, so longer training may change those cells."
FROM_RANDOM = (
    "With training.start set to {}, a latent differs from PCA's before any training, so that alone shows nothing."
)


def _against(analysis: Analysis, first: str, second: str, rival: str) -> str:
    """Empty if the two were not compared."""
    claim = analysis.claims.get((first, second))
    return claim.sentence(rival, analysis.methods[second].row[f"test_{analysis.by}"]) if claim else ""


def _reaches(analysis: Analysis, name: str) -> str:
    return f"{analysis.methods[name].row[f'test_{analysis.by}']:.3f} {SCORE_NAMES[analysis.by]}"


def _verdict(analysis: Analysis, pair: tuple[str, str], better: str, worse: str, unclear: str) -> str:
    claim = analysis.claims[pair]
    return unclear if not claim.is_real else better if claim.lead > 0 else worse


def lead(analysis: Analysis) -> list[str]:
    row, (low, high) = analysis.methods["detector"].row, analysis.intervals["detector"]["accuracy"]
    majority = analysis.methods["majority"].row["test_accuracy"]
    sentences = [
        f"The detector labels {row['test_accuracy']:.1%} of the {len(analysis.truth):,} test items correctly "
        f"(95% interval {low:.1%} to {high:.1%}); always giving the commonest class gets {majority:.1%}.",
        *analysis.detector_verdict,
    ]
    if not any(weight for candidate in analysis.detector["candidates"] for weight in candidate["weights"].values()):
        sentences.append("It found no pattern in this data, and gives every item the same probability.")
    elif low <= majority:
        sentences.append("Its accuracy is not clearly better than always giving the commonest class.")
    return sentences


def joint_representation(analysis: Analysis) -> list[str]:
    if "grid" not in analysis.methods:
        return []
    cells, row = analysis.cells("grid"), analysis.methods["grid"].row
    above = int((cells["test_accuracy"] > analysis.methods["majority"].row["test_accuracy"]).sum())
    # Always giving one class has a macro-F1 that even coin tossing beats, so that lead alone shows nothing.
    beats_guessing = analysis.intervals["grid"]["macro_f1"][0] > 1 / len(analysis.classes)
    return [
        _verdict(analysis, ("grid", "majority"), "Yes.", "No.", "Not shown.") if beats_guessing else "Not shown.",
        f"Validation chose {row['autoencoder']} at latent size {row['latent']} with {row['classifier']}, "
        f"which scores {_reaches(analysis, 'grid')}.",
        _against(analysis, "grid", "majority", "the majority class")
        if beats_guessing
        else "Guessing could do as well.",
        _against(analysis, "grid", "baseline", "the TF-IDF baseline"),
        _against(analysis, "grid", "pca", "PCA of the same views"),
        f"The mean accuracy over {counted(len(cells), 'cell')} is {cells['test_accuracy'].to_numpy().mean():.3f}, "
        f"with {above} above the majority class.",
    ]


def views_together(analysis: Analysis) -> list[str]:
    if ("grid", "single_view") not in analysis.claims:
        return []
    row = analysis.methods["single_view"].row
    return [
        _verdict(analysis, ("grid", "single_view"), "Yes.", "No.", "Not shown."),
        f"The chosen autoencoder scores {_reaches(analysis, 'grid')}.",
        _against(
            analysis,
            "grid",
            "single_view",
            f"the single view that validation chose, {row['view']} with {row['classifier']}",
        ),
        _against(analysis, "grid", "side_by_side", "the views simply put side by side"),
    ]


def views_needed(analysis: Analysis) -> list[str]:
    pairs = [("subset", "all_views"), ("subset", "all_views_alike")]
    if not set(pairs) <= analysis.claims.keys():
        return []
    row, full = analysis.methods["subset"].row, analysis.methods["all_views"].row
    if row["views"] == full["views"]:
        return ["Validation preferred all of them to every subset that was tried."]
    # A lead counts for the views only if it also holds with the classifier the same.
    unclear = "Leaving some out made no clear difference."
    verdicts = {_verdict(analysis, pair, "No: fewer do better.", "Yes.", unclear) for pair in pairs}
    subsets, same_classifier = analysis.by_subset(), row["classifier"] == full["classifier"]
    higher = int((subsets["test_macro_f1"] > full["test_macro_f1"]).sum())
    return [
        verdicts.pop() if len(verdicts) == 1 else unclear,
        f"Validation chose {row['views'].replace('+', ', ')}, which scores {_reaches(analysis, 'subset')}.",
        _against(analysis, *pairs[0], f"all the views with {full['classifier']}, their own choice"),
        "" if same_classifier else _against(analysis, *pairs[1], "them with the subset's classifier"),
        f"Of the {len(subsets) - 1} smaller subsets, {higher} have a higher test macro-F1 than all the views. "
        "Some would by chance alone, so that count is no proof that fewer are better.",
    ]


def training(analysis: Analysis) -> list[str]:
    """What training did to each autoencoder, at every latent size."""
    if (cells := analysis.cells("grid")).is_empty():
        return []
    models = cells.unique(["autoencoder", "latent"], maintain_order=True).drop_nulls("objective_gain")
    models = models.with_columns(
        improved=pl.col("objective_gain") >= LEAST_GAIN, left=pl.col("pca_overlap") < SAME_SPACE
    )
    outcomes = {
        sentence: models.filter(improved=improved, left=left)
        for (improved, left), sentence in TRAINING_OUTCOMES.items()
    }
    if (settings := analysis.params.training).patience:
        outcomes[CUT_SHORT] = models.filter(epochs=settings.epochs)
    sentences = [sentence.format(_named(some, models)) for sentence, some in outcomes.items() if len(some)]
    return sentences if settings.start == "spectral" else [*sentences, FROM_RANDOM.format(settings.start)]


def _named(some: pl.DataFrame, models: pl.DataFrame) -> str:
    """An autoencoder's latent sizes are given unless it is there at all of them."""
    names = []
    for (name,), alike in some.group_by("autoencoder", maintain_order=True):
        at_every_size = len(alike) == len(models.filter(autoencoder=name))
        names.append(str(name) if at_every_size else f"{name} (latent {', '.join(map(str, alike['latent']))})")
    return listed(names)


def mvir(analysis: Analysis) -> list[str]:
    if ("mvir", "probe") not in analysis.claims:
        return []
    row = analysis.methods["mvir"].row
    tuned_layers = row["tuned_layers"]
    sentences = [
        _verdict(analysis, ("mvir", "probe"), "Yes.", "No.", "Not shown."),
        f"MViR, with {backbones(tuned_layers)}, scores {_reaches(analysis, 'mvir')}.",
        _against(analysis, "mvir", "probe", "the probe on frozen backbones" if tuned_layers else "the probe"),
    ]
    if (overlap := row["view_overlap"]) is not None:
        meaning = "they are near copies of one another" if overlap >= SAME_VIEWS else "1 would make them copies"
        sentences.append(f"Its {row['views']} views have an overlap of {overlap:.2f}: {meaning}.")
    if analysis.params.mvir.patience and row["epochs"] == analysis.params.mvir.epochs:
        sentences.append("The limit of mvir.epochs stopped it, so longer training may change its score.")
    return sentences
