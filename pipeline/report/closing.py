"""What a run prints last about one target."""

from pipeline.report.analysis import DETECTOR_PAIR, HEADLINES, Analysis


def _accuracies(analysis: Analysis, names: list[str]) -> str:
    shown = []
    for name in names:
        new = analysis.differing_on_new_stories.get(name)
        aside = f" ({new['accuracy']:.3f} on new stories)" if new else ""
        shown.append(f"{name} {analysis.methods[name].row['test_accuracy']:.3f}{aside}")
    return ", ".join(shown)


def closing_lines(analysis: Analysis) -> list[str]:
    """Methods share a line only if they learned from the same rows."""
    dataset = analysis.dataset
    title = f"{dataset.name} (synthetic)" if dataset.facts["synthetic"] else dataset.name
    others = [name for name in HEADLINES if name in analysis.methods and name not in DETECTOR_PAIR]
    return [
        f"{title}, {analysis.target}, test accuracy: {_accuracies(analysis, list(DETECTOR_PAIR))}",
        *(f"  {line}" for line in analysis.detector_verdict),
        f"  These learned from fewer rows, without the validation split: {_accuracies(analysis, others)}",
    ]
