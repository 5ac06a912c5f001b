"""Splits, copies and the audit."""

import random
import shutil

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from workspaces import FILLER, SHARED, posts, write_csv

from pipeline.config import Source
from pipeline.datasets import splits
from pipeline.datasets.copies import clusters, near_texts
from pipeline.datasets.items import prepare
from pipeline.datasets.rows import Reading
from pipeline.errors import UserError


def prepared(folder, rows, header=("text", "label"), **flags):
    write_csv(folder / "001/rows/a.csv", rows, header)
    return prepare(Reading(folder, Source(text=["text"], label="label", **flags), folder), seed=0)


def picture(path, seed, size=64, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC).save(path, **options)
    return path


def test_the_shares_of_the_splits():
    drawn = [splits.split_of(str(group), seed=0) for group in range(20_000)]
    assert [drawn.count(name) / 20_000 for name in splits.SPLITS] == pytest.approx([0.595, 0.105, 0.3], abs=0.01)
    assert drawn != [splits.split_of(str(group), seed=1) for group in range(20_000)]


@given(st.lists(st.tuples(st.integers(0, 29), st.integers(0, 29)), max_size=30), st.integers(1, 29), st.integers(0, 9))
def test_new_items_move_no_old_one_whatever_they_link(links, old, seed):
    def groups(size, known):
        pairs = np.array([pair for pair in links if max(pair) < size], dtype=int).reshape(-1, 2).T
        return splits.name_groups(
            clusters(size, [pairs]).tolist(), [f"key{29 - item}" for item in range(size)], known, seed
        )

    before = groups(old, [None] * old)
    after = groups(30, before + [None] * (30 - old))
    assert after[:old] == before
    for first, second in links:
        if after[first] and after[second]:
            assert splits.split_of(after[first], seed) == splits.split_of(after[second], seed)


def test_adding_or_reordering_rows_moves_no_item(tmp_path):
    rows = posts(200)
    before = prepared(tmp_path, rows).items
    more = rows + posts(100, seed=1) + [(text.upper() + "!", label) for text, label in rows[:30]]
    random.Random(0).shuffle(more)
    joined = before.join(prepared(tmp_path, more).items, on="id")
    assert len(joined) == 200 and (joined["split"] == joined["split_right"]).all()


def test_near_copies_are_found_and_unrelated_texts_are_not():
    draw = random.Random(0)
    texts = [draw.sample(FILLER, 30) for _ in range(300)]
    found = near_texts(
        [" ".join(words) for words in texts] + [" ".join([*words[:12], "changed", *words[13:]]) for words in texts]
    )
    assert len(set(found[:300])) == 300 and (found[:300] == found[300:]).all()


def test_copies_share_a_split_and_a_placeholder_links_nothing(tmp_path):
    rows = [[text, label, ""] for text, label in posts(200)]
    for item in range(20):
        picture(tmp_path / f"001/images/{item}.png", item)
        picture(tmp_path / f"001/images/{item}-small.jpg", item, size=50, quality=90)
        rows[item][2], rows[20 + item][2], rows[40 + item][2] = f"{item}.png", f"{item}-small.jpg", "gone.png"
        rows[100 + item][0] = f"RT {rows[60 + item][0]}"
    picture(tmp_path / "001/images/gone.png", 99)
    result = prepared(tmp_path, rows, ("text", "label", "image"), image="image")
    group = result.items["group"].to_list()
    assert group[:20] == group[20:40] and group[60:80] == group[100:120] and len(set(group[40:60])) == 20
    assert result.audit["placeholders"] == [{"items": 20}] and not result.items["leaked"].any()
    conflicts = sum(rows[item][1] != rows[20 + item][1] for item in range(20))
    assert result.audit["copies"]["near_image"]["sets_with_conflicting_labels"] == conflicts


def test_every_row_is_accounted_for_and_an_official_leak_is_marked(tmp_path):
    rows = [(*row, "test" if item < 40 else "Train") for item, row in enumerate(posts(150))]
    rows += [(rows[0][0], "fake", "train"), ("no label", " ", "train"), ("", "fake", "train")]
    result = prepared(tmp_path, rows, ("text", "label", "part"), split="part")
    assert {why: own["where"] for why, own in result.audit["left_out"].items()} == {
        "blank label": ["a.csv:153"],
        "no text and no image": ["a.csv:154"],
    }
    assert (result.audit["rows"], result.audit["kept"]) == (153, 151)
    assert result.items["leaked"].arg_true().to_list() == [0]
    assert (result.items["split"] == "test").arg_true().to_list() == list(range(40))


def test_groups_and_dates(tmp_path):
    rows = [
        (*row, f"author {item % 40}", f"{2000 + item // 10}-01-0{1 + item % 9}") for item, row in enumerate(posts(200))
    ]
    header = ("text", "label", "author", "day")
    items = prepared(tmp_path, rows, header, group="author").items
    assert items["split"].to_list() == items["split"].to_list()[:40] * 5
    items = prepared(tmp_path, rows, header, date="day").items.with_columns(day=pl.Series([row[3] for row in rows]))
    assert items.sort("day")["split"].unique(maintain_order=True).to_list() == ["train", "valid", "test"]
    assert items.sort("day")["split"].rle().len() == 3


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        (lambda item, text: text, []),
        (lambda item, text: f"(Wire) {text.partition(' ')[2]}", ["token"]),
        (lambda item, text: f"{text} {text}", ["length"]),
        (lambda item, text: text if item % 4 else "", ["missing"]),
    ],
)
def test_shortcuts(tmp_path, change, kinds):
    rows = [(change(item, text) if label == "fake" else text, label) for item, (text, label) in enumerate(posts(400))]
    assert [found["kind"] for found in prepared(tmp_path, rows).audit["shortcuts"]] == kinds


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(text, "fake") for text, _ in posts(50)], "two classes"),
        ([*posts(80), ("a rare one", "satire")], "'satire' is too small to split"),
        ([(text, str(item)) for item, (text, _) in enumerate(posts(300))], "limit is 200"),
        ([], "no rows below the header"),
    ],
)
def test_data_that_cannot_be_learned_from(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        prepared(tmp_path, rows)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the public datasets are not here")
def test_the_audit_finds_the_known_flaws_of_public_datasets(tmp_path):
    def audit(folder, **source):
        return prepare(Reading(folder, Source(**source), tmp_path), seed=0).audit

    liar = audit(SHARED / "liar", reader="liar")
    assert liar["kept"] == 12_836 and liar["leaked_test_items"] > 0 and not liar["shortcuts"]
    assert audit(SHARED / "fakes", reader="fakes")["copies"]["exact_text"]["sets_with_conflicting_labels"] > 0
    assert any("116" in found["summary"] for found in audit(SHARED / "weibo", reader="weibo")["shortcuts"])
    shutil.copytree(SHARED / "isot", tmp_path / "001/rows", copy_function=shutil.copyfile)
    assert "reuters" in [found.get("token") for found in audit(tmp_path, text=["text"], fake=["fake"])["shortcuts"]]
