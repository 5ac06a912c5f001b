"""The summary and the page, over all the datasets."""

from pipeline import layout
from pipeline.config import Params
from pipeline.report.rendering import render
from pipeline.store.atomic import read_json, write_json, write_text
from stages.harness import run


def main(params: Params) -> None:
    folders = {name: layout.RESULTS / name / "analysis" for name in params.datasets}
    write_json(
        layout.METRICS / "summary.json", {name: read_json(own / "summary.json") for name, own in folders.items()}
    )
    sections = {name: (own / "section.html").read_text(encoding="utf-8") for name, own in folders.items()}
    write_text(layout.METRICS / "report.html", render("page.html", sections=sections))


if __name__ == "__main__":
    run(main)
