"""The record, beside the raw data, of where `add` placed each item. It keeps later rows from moving earlier ones."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from pipeline.errors import UserError, reason
from pipeline.store.atomic import replacing

LEDGER = ".groups.parquet"
# In place of a batch: the item's group is drawn on its own, by its name. That is so for a row that was written into
# the raw files by hand, and for all the items of a ledger that has only ids and groups.
UNBATCHED = 0
COLUMNS = {"id": pl.String, "group": pl.String, "story": pl.String, "batch": pl.Int64, "stratum": pl.String}


class Entry(NamedTuple):
    group: str
    story: str | None
    batch: int
    stratum: str | None  # its classes when it was drawn. None if its split was given


Ledger = dict[str, Entry]  # by id


def read_ledger(folder: Path) -> Ledger:
    if not (folder / LEDGER).exists():
        return {}
    try:
        table = pl.concat([pl.DataFrame(schema=COLUMNS), pl.read_parquet(folder / LEDGER)], how="diagonal")
    except pl.exceptions.PolarsError as error:
        raise UserError(f"{folder / LEDGER} is damaged ({reason(error)}). Restore it with `dvc checkout`.") from None
    rows = table.with_columns(pl.col("batch").fill_null(UNBATCHED)).iter_rows()
    return {name: Entry(*entry) for name, *entry in rows}


def write_ledger(folder: Path, ledger: Ledger) -> None:
    with replacing(folder / LEDGER) as file:
        pl.DataFrame([(name, *ledger[name]) for name in sorted(ledger)], COLUMNS, orient="row").write_parquet(file)


def entry_of(ledger: Ledger, name: str) -> Entry | None:
    """A ledger of only ids and groups has one entry for an id and all its repeats, such as `7` and `7#2`."""
    if name in ledger:
        return ledger[name]
    shared = ledger.get(name.rpartition("#")[0])
    return shared if shared and shared.story is None else None
