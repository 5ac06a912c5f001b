"""What one check of a detector found, in the form that the files, the card and the report all take."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from pipeline.store.atomic import replacing
from pipeline.store.spreadsheets import write_delimited

# Well past what the card and the report show, since rounding twice would change their last digit.
DIGITS = 6


@dataclass
class Findings:
    table: pl.DataFrame
    sentences: list[str]  # plain text, which may quote the data

    def as_json(self) -> dict[str, Any]:
        return {"rows": self.table.to_dicts(), "sentences": self.sentences}


def table_of(rows: list[dict[str, Any]], columns: list[str]) -> pl.DataFrame:
    """A row may leave columns out, which are then blank."""
    return pl.DataFrame(rows, columns, infer_schema_length=None).with_columns(pl.col(pl.Float64).round(DIGITS))


def write_for_spreadsheet(path: Path, table: pl.DataFrame) -> None:
    with replacing(path) as draft:
        write_delimited(draft, chain([table.columns], table.cast(pl.String).fill_null("").iter_rows()))
