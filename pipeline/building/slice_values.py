"""Which items a column sets apart: by value, or where that would leave each alone, by range, month or host."""

import numpy as np
import polars as pl

BLANK = "(blank)"
MOST_VALUES, RANGES = 20, 5
HOST = r"(?i)^(?:https?://(?:www\.)?|www\.)([^/?#:\s]+)\S*$"
MONTH = r"^(\d{4}-\d\d)-\d\d(?:[T ]\d.*)?$"
# A column of numbers may hold a few other things, such as `unknown`.
LEAST_NUMERIC = 0.9


def rows_by_value(cells: pl.Series) -> list[tuple[str, np.ndarray]]:
    """Ranges in their order, and then the largest values. An item with several values is under each."""
    value = pl.col("value")
    every_row = pl.DataFrame({"value": cells}).with_row_index("row")
    table = every_row.select("row").join(every_row.explode("value"), on="row", how="left")
    table = table.with_columns(value.str.extract(HOST).str.to_lowercase().fill_null(value), place=pl.lit(RANGES))
    if table["value"].n_unique() > MOST_VALUES:
        table = _in_ranges(table.with_columns(value.str.extract(MONTH).fill_null(value)))
    values = table.group_by(value.fill_null(BLANK)).agg(pl.col("row").unique().sort(), pl.min("place"))
    values = values.sort("place", pl.col("row").list.len(), "value", descending=[False, True, False])
    # However few the blanks, they are worth seeing.
    is_shown = (pl.int_range(pl.len()) < MOST_VALUES) | (value == BLANK)
    shown, rest = values.filter(is_shown), values.filter(~is_shown)
    found = [(name, rows.to_numpy()) for name, rows in zip(shown["value"], shown["row"], strict=True)]
    if len(rest):
        name = rest["value"][0] if len(rest) == 1 else f"({len(rest):,} other values)"
        found.append((name, rest["row"].explode().unique().sort().to_numpy()))
    return found


def _in_ranges(table: pl.DataFrame) -> pl.DataFrame:
    """Numbers become ranges of about equal size, named by their least and greatest as they were written."""
    numbers = table["value"].cast(pl.Float64, strict=False).to_numpy()
    is_number = np.isfinite(numbers)
    if is_number.sum() < LEAST_NUMERIC * table["value"].count():
        return table
    ends = np.unique(np.quantile(numbers[is_number], np.arange(1, RANGES) / RANGES, method="lower"))
    table = table.with_columns(number=numbers, place=np.where(is_number, np.searchsorted(ends, numbers), RANGES))
    in_order = pl.col("value").sort_by("number")
    least, greatest = in_order.first().over("place"), in_order.last().over("place")
    name = pl.when(least == greatest).then(least).otherwise(pl.format("{} to {}", least, greatest))
    return table.with_columns(value=pl.when(pl.col("place") < RANGES).then(name).otherwise("value"))
