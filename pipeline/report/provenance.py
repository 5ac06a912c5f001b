"""The data and the exact models behind a run, and how the run differs from the papers."""

from collections import Counter

from pipeline import layout
from pipeline.config import Params
from pipeline.items.dataset import Dataset
from pipeline.report.tables import Table
from pipeline.store.features import load_manifest
from pipeline.views.kinds import INPUT_KINDS

SPLITS = {"official": "as given", "date": "by date", "generated": "drawn, with each story in one split"}


def description(dataset: Dataset) -> Table:
    """As Table I of the autoencoder paper, with the splits."""
    sizes = [f"{len(rows):,}" for rows in dataset.rows.values()]
    rows = [
        [
            target,
            dataset.facts["domain"],
            str(len(classes)),
            f"{len(dataset.items):,}",
            *sizes,
            f"{dataset.has_image.sum():,}",
        ]
        for target, classes in dataset.targets.items()
    ]
    counts = ", ".join(f"{count:,} {label}" for label, count in Counter(dataset.items["label"]).most_common(12))
    header = ["Target", "Domain", "Classes", "Items", "Train", "Valid", "Test", "With an image"]
    return Table("The data", header, rows, f"Labels: {counts}. The test split is {SPLITS[dataset.facts['split']]}.", 2)


def models(dataset: Dataset, params: Params) -> Table:
    folders = [layout.view_folder(dataset.name, name) for name in params.text_views]
    rows = []
    for folder in [*folders, *(layout.FEATURES / dataset.name / name for name in INPUT_KINDS)]:
        if "skipped" not in (facts := load_manifest(folder)):
            model, revision = facts.get("model", "counted on the training split"), facts.get("revision", "")[:12]
            rows.append([folder.name, model, revision, f"{facts['shape'][1]:,}", str(facts.get("items_cut", ""))])
    note = "An item is cut if it has more tokens, or more images, than the view reads."
    return Table("The views", ["View", "Model", "Revision", "Columns", "Items cut"], rows, note, 3)


def differences(params: Params, dataset: Dataset) -> list[str]:
    training, has_images = params.training, bool(dataset.has_image.any())
    conditions = {
        "Every choice is made on a validation split. Both papers choose on their test sets.": True,
        "The pretrained networks are frozen. MViR's authors fine-tune theirs.": True,
        "The adversarial autoencoders take one step on the sum of their losses. The authors' take one for each.": True,
        "MViR masks padding, and picks the deciding view for each item and not for a whole batch.": has_images,
        "Falcon is not among the views.": "falcon" not in params.text_views,
        "Language models read natural text, not cleaned text.": not params.view_settings.get("roberta", {}).get(
            "cleaned"
        ),
        "Each view is scaled to a total variance of 1, not min-max.": params.scaling == "balanced",
        "The autoencoders start at the principal axes, not at random.": training.start == "spectral",
        "The autoencoders stop on validation loss, not after 100 epochs.": bool(training.patience),
        "Latent units are weighted by how much of the views they explain.": training.weigh_latent,
        "The classifiers are sized to the data, not set as the authors set them.": params.grid.recipe == "sized",
        "The Reuters dateline is removed.": dataset.source.reader == "isot" and not params.keep_dateline,
        f"Image regions come from {params.regions.model}, not VGG-19.": has_images and params.regions.model != "vgg19",
        f"MViR has {params.views} views, not 12.": has_images and params.views != 12,
        "MViR's inputs are standardised.": has_images and params.mvir.standardise,
        "MViR corrects the probe's answer, and does not start from nothing.": has_images and params.mvir.residual,
    }
    return [sentence for sentence, holds in conditions.items() if holds]
