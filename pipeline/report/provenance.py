"""The report's last part: the data and the exact models behind a run, and how it differs from the papers."""

from collections import Counter

from pipeline import layout
from pipeline.config import COLUMNS_VIEW, Params
from pipeline.items.dataset import Dataset
from pipeline.report import departures
from pipeline.report.analysis import Analysis
from pipeline.report.document import Paragraph, Part, Section, Table
from pipeline.report.formatting import listed, shortened
from pipeline.store.manifests import load_manifest
from pipeline.studies.results import Results

SPLITS = {"official": "as given", "date": "by date", "generated": "drawn, with each story in one split"}
INPUTS = ("tokens", "regions", "pairs")
LABELS_SHOWN = 12


def provenance_part(analysis: Analysis) -> Part:
    """It is the same from any of a dataset's targets."""
    dataset = analysis.dataset
    sections = [
        Section("", [_data(dataset), _views(dataset, analysis.params), _not_run(analysis.results)]),
        Section("Departures from the autoencoder paper", departures.from_autoencoder_paper(analysis)),
        Section("Departures from the MViR paper", departures.from_mvir_paper(analysis)),
    ]
    return Part(f"{dataset.name}: what was used", [dataset.name], sections, dataset.facts["synthetic"])


def _data(dataset: Dataset) -> Table:
    """As Table I of the autoencoder paper, with the splits."""
    sizes = [len(dataset.items), *map(len, dataset.rows.values()), dataset.has_image.sum()]
    rows = [
        [target, dataset.facts["domain"], *(f"{size:,}" for size in (len(classes), *sizes))]
        for target, classes in dataset.targets.items()
    ]
    commonest = Counter(dataset.items["label"]).most_common(LABELS_SHOWN)
    counts = ", ".join(f"{count:,} {shortened(label, 60)}" for label, count in commonest)
    header = ["Target", "Domain", "Classes", "Items", "Train", "Valid", "Test", "With an image"]
    note = f"Labels: {counts}. The test split is {SPLITS[dataset.facts['split']]}."
    return Table("data", "The data", header, rows, note=note, word_columns=2)


def _views(dataset: Dataset, params: Params) -> Table:
    folders = [layout.view_folder(dataset.name, name) for name in params.text_views]
    rows = []
    for folder in [*folders, *(layout.FEATURES / dataset.name / name for name in INPUTS)]:
        if "skipped" not in (facts := load_manifest(folder)):
            model, revision = facts.get("model", "counted on the training split"), facts.get("revision", "")[:12]
            rows.append([folder.name, model, revision, f"{facts['shape'][1]:,}", str(facts.get("items_cut", ""))])
    if dataset.source.column:
        rows.append([COLUMNS_VIEW, ", ".join(dataset.source.column), "", "", ""])
    note = "An item is cut if it has more tokens, or more images, than the view reads."
    header = ["View", "Model", "Revision", "Columns", "Items cut"]
    return Table("views", "The views", header, rows, note=note, word_columns=3)


def _not_run(results: dict[str, Results]) -> Paragraph:
    stages: dict[str, list[str]] = {}
    for stage, result in results.items():
        if result.skipped:
            stages.setdefault(result.skipped, []).append(stage)
    reasons = "; ".join(f"{listed(names)} ({why})" for why, names in stages.items())
    return Paragraph(f"Not run: {reasons}." if reasons else "", style="note")
