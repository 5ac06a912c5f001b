"""The document as a page, and its tables as LaTeX files. Both escape everything, because much of it is users' text."""

from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from pipeline.report.document import Part
from pipeline.report.latex import to_latex
from pipeline.store.atomic import write_text


def page(parts: list[Part], methods: set[str]) -> str:
    """Of the `methods`, the page explains only those that were run."""
    loader = FileSystemLoader(Path(__file__).parent / "templates")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return environment.get_template("page.html").render(parts=parts, methods=methods)


def write_latex(parts: Iterable[Part], folder: Path) -> None:
    for part in parts:
        about = [*part.subject, *(["synthetic data"] if part.synthetic else [])]
        for table in part.tables():
            name = "-".join([*part.subject, table.name])
            title = f"{table.title} ({', '.join(about)})" if about else table.title
            write_text(folder / f"{name}.tex", to_latex(table, f"{title}. {table.note}".strip(), name))
