"""A table's last line may be no row: a spreadsheet's totals, an export's count of rows, or a code fence."""

import re
from collections.abc import Sequence
from typing import Any

from pipeline.datasets.tables.fields import cell_text
from pipeline.items.columns import as_number

FOOTER = "a total or a note below the table"
TOTAL = re.compile(
    r"((grand |sub)?totals?|sum|count|summe|gesamt|totale|итого|合计|总计|合計)\W*(rows\W*)?[\d.,]*( rows)?"
    r"|\(?[\d.,]+ (rows|records)\b.*"
)


def is_footer(cells: Sequence[Any], width: int) -> bool:
    """`width` is the number of cells in the row above."""
    first, *others = [text for cell in cells if (text := cell_text(cell).strip().casefold())] or [""]
    if width < 2:
        return False
    if len(cells) == 1 and (width > 2 or first == "```"):
        return True
    # A full row could be an item whose text is that word.
    has_gap = len(others) + 1 < width
    return has_gap and bool(TOTAL.fullmatch(first)) and all(as_number(text) is not None for text in others)
