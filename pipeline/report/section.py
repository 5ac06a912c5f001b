"""A dataset's section of the report, with its pictures inside it."""

import base64
import warnings
from pathlib import Path
from typing import Any

from pipeline.report import diagnostics, paper_figures, provenance, tables
from pipeline.report.analysis import Analysis
from pipeline.report.answers import answers, lead
from pipeline.report.metrics import failures
from pipeline.report.rendering import render
from pipeline.studies.results import results_folder


def _embedded(path: Path) -> str:
    kind = "png" if path.suffix == ".png" else "jpeg"
    return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"


def _figures(analysis: Analysis, folder: Path) -> list[dict[str, str]]:
    drawn = []
    for draw in (*paper_figures.FIGURES, *diagnostics.FIGURES):
        if figure := draw(analysis):
            if analysis.dataset.facts["synthetic"]:
                figure.supxlabel("Synthetic data", x=0.995, ha="right", fontsize=7, color="grey")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph")
                figure.savefig(path := folder / f"{analysis.target}-{draw.__name__}.png")
            drawn.append({"source": _embedded(path), "caption": str(draw.__doc__)})
    return drawn


def _attention(analysis: Analysis) -> list[dict[str, Any]]:
    folder, items = results_folder(analysis.dataset.name, "detector"), analysis.dataset.items
    return [
        {
            "source": _embedded(folder / seen["picture"]),
            "text": tables.shortened(items["text"][seen["row"]], 120),
            "label": items[analysis.target][seen["row"]],
            "tokens": list(seen["tokens"]),
            "contrast": f"{seen['contrast']:.1f}",
        }
        for seen in analysis.detector["attention"]
    ]


def dataset_section(analyses: list[Analysis], figures: Path) -> str:
    """Also draws the figures into `figures`."""
    dataset, params, results = analyses[0].dataset, analyses[0].params, analyses[0].results
    targets = [
        {
            "name": analysis.target,
            "classes": len(analysis.classes),
            "lead": lead(analysis),
            "headline": tables.headline(analysis),
            "answers": answers(analysis),
            "figures": _figures(analysis, figures),
            "tables": tables.all_tables(analysis),
            "attention": _attention(analysis),
        }
        for analysis in analyses
    ]
    return render(
        "dataset.html",
        dataset=dataset,
        targets=targets,
        audit=dataset.facts["findings"],
        alarmed=bool(dataset.facts["tracked_audit"]["shortcuts"]),
        failures=failures(results),
        skipped={stage: own.skipped for stage, own in results.items() if own.skipped},
        sources=[provenance.description(dataset), provenance.models(dataset, params)],
        differences=provenance.differences(params, dataset),
    )
