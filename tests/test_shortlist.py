"""The rows that --top and --ask keep."""

import random
import weakref

from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.datasets.rows import Row
from pipeline.predicting import shortlist
from pipeline.predicting.scoring import Result
from pipeline.predicting.shortlist import Scored, count_copies, likeliest_fakes

FORMS = ("{}", "{}!!! https://t.co/a", "BREAKING: {}", "@you {}")


def claim(number):
    draw = random.Random(number)
    return " ".join(f"w{draw.randrange(10**6)}" for _ in range(12))


def scored(number, form, chance):
    return Scored(Row("", form.format(claim(number))), [number], Result({"error": None}, fake_chance=chance))


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 12), st.sampled_from(FORMS), st.floats(0, 1)), max_size=40), st.integers(1, 5))
def test_each_claim_is_kept_once_at_its_best_with_all_its_copies_counted(rows, count):
    entries, ranked = [scored(*row) for row in rows], sorted(rows, key=lambda row: -row[2])
    claims = list(dict.fromkeys(number for number, _, _ in ranked))[:count]
    chunk, shortlist.CHUNK = shortlist.CHUNK, 7
    try:
        kept = likeliest_fakes(entries, count)
        copies = count_copies([entry.row for entry in kept], (entry.row for entry in entries))
    finally:
        shortlist.CHUNK = chunk
    assert [entry.cells[0] for entry in kept] == claims
    assert [entry.result.fake_chance for entry in kept] == [max(row[2] for row in rows if row[0] == n) for n in claims]
    assert copies == [sum(row[0] == number for row in rows) for number in claims]


def test_few_rows_are_held_even_if_each_beats_the_last(monkeypatch):
    monkeypatch.setattr(shortlist, "CHUNK", 50)
    references, held = [], []

    def rising():
        for number in range(600):
            references.append(weakref.ref(entry := scored(number, "{}", number)))
            held.append(sum(reference() is not None for reference in references))
            yield entry

    assert [entry.cells[0] for entry in likeliest_fakes(rising(), 3)] == [599, 598, 597] and max(held) < 120
