"""A detector's test scores, false alarms and misses for each value of each column, and where it does worse."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.building.findings import Findings, table_of
from pipeline.building.slice_values import parts_by_value
from pipeline.items.classes import FAKE
from pipeline.items.dataset import Dataset
from pipeline.statistics.rates import Rate
from pipeline.statistics.scores import with_intervals
from pipeline.statistics.significance import SCORE_COLUMNS, holm, score_columns
from pipeline.studies.verdicts import LEVEL

COLUMNS = [
    *("slice", "value", "items", *SCORE_COLUMNS, "fakes"),
    *("false_alarms", *with_intervals("false_alarm_rate")),
    *("misses", *with_intervals("miss_rate")),
]
# A value with fewer test items shows little, and may name one person or post. It stays out of the model card.
LEAST_ITEMS = 20
VALUE_CHARACTERS, MOST_SENTENCES = 80, 5


class _Mistake(NamedTuple):
    count_column: str
    rate_column: str
    wording: str


FALSE_ALARM = _Mistake("false_alarms", "false_alarm_rate", "raises a false alarm on {:.1%} of the real items")
MISS = _Mistake("misses", "miss_rate", "misses {:.1%} of the fakes")
# Where no class is fake. The table has it as accuracy.
ERROR = _Mistake("errors", "error_rate", "is wrong about {:.1%} of the items")


def slice_scores(dataset: Dataset, target: str, predicted: np.ndarray) -> Findings:
    """`predicted` is for the test split."""
    classes, truth, groups = dataset.targets[target], dataset.labels(target, "test"), dataset.groups("test")
    # For each kind of mistake: the items that it can befall, and those that it did.
    if FAKE in classes:
        is_fake, called_fake = truth == classes.index(FAKE), predicted == classes.index(FAKE)
        mistakes = {FALSE_ALARM: (~is_fake, called_fake), MISS: (is_fake, ~called_fake)}
    else:
        mistakes = {ERROR: (np.ones(len(truth), dtype=bool), predicted != truth)}
    rows, gaps = [], []
    for name, cells in dataset.slices.items():
        for whole_value, positions in parts_by_value(cells.gather(dataset.rows["test"]).to_list()):
            value, inside = _shortened(whole_value), np.isin(np.arange(len(truth)), positions)
            row: dict[str, Any] = {"slice": name, "value": value, "items": len(positions)}
            row |= _scores(truth[inside], predicted[inside], groups[inside], len(classes))
            for mistake, (exposed, made) in mistakes.items():
                here, elsewhere = (Rate.of(made[exposed & side], groups[exposed & side]) for side in (inside, ~inside))
                row |= {mistake.count_column: here.events} | here.columns(mistake.rate_column)
                row |= {"fakes": here.items} if mistake == MISS else {}
                if min(here.items, elsewhere.items) >= LEAST_ITEMS:
                    gaps.append(_Gap(name, value, mistake, here, elsewhere))
            rows.append(row)
    return Findings(table_of(rows, COLUMNS), _standing_out(gaps) if rows else [])


def _scores(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray, classes: int) -> dict[str, float]:
    """A slice may be tiny, where a bootstrap's interval for accuracy is too narrow. With one class, one mistake
    would halve macro-F1, so that is left out."""
    accuracy = Rate.of(predicted == truth, groups).columns("accuracy")
    return score_columns(truth, predicted, groups, classes) | accuracy if len(set(truth)) > 1 else accuracy


def _shortened(value: str) -> str:
    return value if len(value) <= VALUE_CHARACTERS else f"{value[: VALUE_CHARACTERS - 1]}…"


class _Gap(NamedTuple):
    column: str
    value: str
    mistake: _Mistake
    here: Rate
    elsewhere: Rate

    def sentence(self) -> str:
        return (
            f"Where {self.column} is {self.value}, the detector {self.mistake.wording.format(self.here.share)}, "
            f"against {self.elsewhere.share:.1%} elsewhere."
        )


def _standing_out(gaps: list[_Gap]) -> list[str]:
    """Among many values some always look bad, so the tests are adjusted for their number."""
    if not gaps:
        return ["No value has enough test items to be compared with the rest."]
    p_values = holm([gap.here.p_value_against(gap.elsewhere) for gap in gaps])
    worse = [gap for gap, p in zip(gaps, p_values, strict=True) if p < LEVEL and gap.here.share > gap.elsewhere.share]
    worse.sort(key=lambda gap: gap.elsewhere.share - gap.here.share)
    none = "No value fares worse than the rest beyond chance. Where an interval is wide, a gap may still be there."
    return [gap.sentence() for gap in worse[:MOST_SENTENCES]] or [none]
