"""Subsets of the views: all of them, or a sample where they are too many."""

from itertools import combinations
from math import comb
from random import Random


def view_subsets(views: int, *, smallest: int, limit: int) -> list[tuple[int, ...]]:
    """By size and then in order. A sample is the same every time, and holds the full set."""
    sizes = range(smallest, views + 1)
    if sum(comb(views, size) for size in sizes) <= limit:
        return [subset for size in sizes for subset in combinations(range(views), size)]
    random, chosen = Random(0), {tuple(range(views))}
    while len(chosen) < limit:
        if len(subset := tuple(view for view in range(views) if random.random() < 0.5)) >= smallest:
            chosen.add(subset)
    return sorted(chosen, key=lambda subset: (len(subset), subset))
