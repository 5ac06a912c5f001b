"""Gathers what the report says about one dataset."""

from pathlib import Path

from pipeline.report.analysis import Analysis
from pipeline.report.detector_part import detector_part
from pipeline.report.document import Chapter
from pipeline.report.drawing import Figures
from pipeline.report.provenance import provenance_part
from pipeline.report.studies_part import studies_part
from pipeline.statistics.scores import METRICS


def chapter(analyses: list[Analysis], png_folder: Path, pdf_folder: Path) -> Chapter:
    """From the analysis of each target. Also draws the figures into the folders."""
    drawn = [(analysis, Figures(analysis, png_folder, pdf_folder)) for analysis in analyses]
    return Chapter(
        detectors=[detector_part(*target) for target in drawn],
        studies=[studies_part(*target) for target in drawn],
        provenance=provenance_part(analyses[0]),
        scores={
            analysis.title: {
                name: {metric: method.row[f"test_{metric}"] for metric in METRICS}
                for name, method in analysis.methods.items()
            }
            for analysis in analyses
        },
    )
