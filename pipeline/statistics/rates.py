"""How often something happens to items that come in groups. Copies fare alike, so they count for less."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaincinv
from scipy.stats import fisher_exact

from pipeline.statistics.scores import widened, with_intervals


@dataclass(frozen=True)
class Rate:
    events: int
    items: int
    groups: int
    effective_items: float  # how many independent items would tell as much

    @classmethod
    def of(cls, happened: np.ndarray, groups: np.ndarray) -> Self:
        """`happened` is a mask over the items."""
        events, items = int(happened.sum()), len(happened)
        if not items:
            return cls(0, 0, 0, 0)
        groups, share = np.unique(groups, return_inverse=True)[1], events / items
        count = int(groups.max()) + 1
        if events in (0, items):
            # Nothing shows how alike a group's items are, so each group counts once.
            return cls(events, items, count, count)
        if_groups_are_alike = items**2 / np.square(np.bincount(groups)).sum()
        variance = np.square(np.bincount(groups, happened - share)).sum() / items**2
        seen = share * (1 - share) / variance if variance else 0
        return cls(events, items, count, float(np.clip(seen, if_groups_are_alike, items)))

    @property
    def share(self) -> float:
        return self.events / self.items

    def _effective_counts(self) -> tuple[float, float]:
        return self.share * self.effective_items, (1 - self.share) * self.effective_items

    def interval(self) -> list[float]:
        """Clopper and Pearson's 95% interval, on the effective counts."""
        events, others = self._effective_counts()
        low = float(betaincinv(events, others + 1, 0.025)) if events else 0.0
        high = float(betaincinv(events + 1, others, 0.975)) if others else 1.0
        # A few events cannot rule out a rate that none would have left open, and likewise at the other end.
        return widened(low, high, self.groups)

    def columns(self, name: str) -> dict[str, float]:
        """The rate and its interval for a table's row, or nothing where there are no items."""
        return dict(zip(with_intervals(name), [self.share, *self.interval()], strict=True)) if self.items else {}

    def p_value_against(self, other: Rate) -> float:
        """That the two rates are the same: Fisher's exact test, on the effective counts."""
        return float(fisher_exact(np.rint([self._effective_counts(), other._effective_counts()])).pvalue)
