"""The summary, the page and the LaTeX tables, over all the datasets."""

from pipeline import layout
from pipeline.config import Params
from pipeline.report.comparison import comparison_part
from pipeline.report.document import Chapter
from pipeline.report.rendering import page, write_latex
from pipeline.store.atomic import fresh_folder, read_json, write_json, write_text
from stages.harness import run


def main(params: Params) -> None:
    folders = {name: layout.RESULTS / name / "analysis" for name in params.datasets}
    summary = {name: read_json(folder / "summary.json") for name, folder in folders.items()}
    write_json(layout.METRICS / "summary.json", summary)
    chapters = [Chapter.load(folder / "chapter.json") for folder in folders.values()]
    detectors = [part for chapter in chapters for part in chapter.detectors]
    comparison = comparison_part(chapters, layout.METRICS / "transfer.csv")
    studies = [part for chapter in chapters for part in (*chapter.studies, chapter.provenance)]
    write_latex([*detectors, comparison, *studies], fresh_folder(layout.METRICS / "tables"))
    # With one detector, the comparison would only repeat its studies' first table.
    shown = [*detectors, *([comparison] if len(detectors) > 1 else []), *studies]
    methods = {method for chapter in chapters for scores in chapter.scores.values() for method in scores}
    write_text(layout.METRICS / "report.html", page(shown, methods))


if __name__ == "__main__":
    run(main)
