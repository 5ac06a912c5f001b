"""Splits, copies and the audit."""

import random
import shutil
from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from workspaces import FILLER, SHARED, posts, write_csv

from pipeline.config import Source
from pipeline.datasets.copies import near_texts, word_hashes
from pipeline.datasets.date_splits import date_cuts, split_by_date
from pipeline.datasets.ledger import Entry
from pipeline.datasets.preparing import prepare
from pipeline.datasets.rows import Reading
from pipeline.datasets.splits import SPLITS, Draw
from pipeline.errors import UserError


def prepared(folder, rows, header=("text", "label"), **flags):
    write_csv(folder / "001/rows/a.csv", rows, header)
    return prepare(Reading(folder, Source(text=["text"], label="label", **flags), folder), seed=0)


def picture(path, seed, size=64, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC).save(path, **options)
    return path


def dealt(groups, seed=0):
    """Each group's split. A group is (batch, labels)."""
    entries = [Entry(f"g{name}", "", batch, label) for name, (batch, labels) in enumerate(groups) for label in labels]
    split_of = Draw(seed).of(entries)
    return [split_of(f"g{name}") for name in range(len(groups))]


def test_each_class_keeps_to_the_shares_and_the_seed_changes_the_draw():
    groups = [(1, "a" * (1 + name % 5)) for name in range(600)] + [(1, "b")] * 200
    drawn = dealt(groups)
    for label, size in (("a", 1800), ("b", 200)):
        rows = Counter(split for split, (_, own) in zip(drawn, groups, strict=True) for one in own if one == label)
        assert [rows[split] / size for split in SPLITS] == pytest.approx([0.595, 0.105, 0.3], abs=0.005)
    assert sum(ours != theirs for ours, theirs in zip(drawn, dealt(groups, seed=1), strict=True)) > 300


def test_no_one_story_decides_a_score():
    groups = [(1, label * size) for label in "ab" for size in (60, 50, 40, 30, *[1] * 400)]
    for seed in range(3):
        drawn = dealt(groups, seed)
        assert set(drawn[:4] + drawn[404:408]) == {"train"} and drawn.count("test") == pytest.approx(348, abs=2)


GROUPS = st.lists(st.text("abc", min_size=1, max_size=6), max_size=30)


@given(GROUPS, GROUPS, st.integers(0, 9))
def test_a_later_batch_moves_no_group(first, second, seed):
    earlier = [(1, labels) for labels in first]
    assert dealt(earlier + [(2, labels) for labels in second], seed)[: len(first)] == dealt(earlier, seed)


@given(st.lists(st.integers(1, 40), min_size=4, max_size=9), st.integers(0, 99))
def test_a_class_with_four_groups_is_in_every_split(sizes, seed):
    assert set(dealt([(1, "a" * size) for size in sizes] + [(1, "b")] * 100, seed)[: len(sizes)]) == set(SPLITS)


@pytest.mark.parametrize("seed", range(5))
def test_a_rare_class_is_never_refused_by_bad_luck(tmp_path, seed):
    rows = [(text, "fake" if item < 4 else "real") for item, (text, _) in enumerate(posts(300, seed))]
    assert sorted(prepared(tmp_path, rows).items[:4]["split"]) == ["test", "train", "train", "valid"]


def test_the_order_of_the_rows_has_no_say(tmp_path):
    rows = posts(200) + [(text.upper() + "!", label) for text, label in posts(30)]
    before = prepared(tmp_path, rows).items
    random.Random(0).shuffle(rows)
    assert prepared(tmp_path, rows).items.sort("id").equals(before.sort("id"))


def test_near_copies_are_found_and_unrelated_texts_are_not():
    draw = random.Random(0)
    texts = [draw.sample(FILLER, 30) for _ in range(300)]
    changed = [[*words[:12], "changed", *words[13:]] for words in texts]
    found = near_texts(word_hashes([" ".join(words) for words in texts + changed]))
    assert len(set(found[:300])) == 300 and (found[:300] == found[300:]).all()


@pytest.mark.parametrize(
    "dressed",
    [
        lambda item, text: f"https://example.org/news/world/2030/05/long/path/to/read?page={item}",
        lambda item, text: " ".join(f"notice{word}" for word in range(400)) + f" {text} and {text[::-1]}",
    ],
    ids=["links", "boilerplate"],
)
def test_a_shared_template_makes_no_copies(tmp_path, dressed):
    result = prepared(tmp_path, [(dressed(item, text), label) for item, (text, label) in enumerate(posts(120))])
    assert not result.audit["copies"]["near_text"]["sets"] and result.items["group"].n_unique() > 100


def test_screenshots_are_copies_only_of_themselves(tmp_path):
    rows = posts(80)
    (tmp_path / "001/images").mkdir(parents=True)
    for item, (text, _) in enumerate(rows[:60]):
        shot = Image.new("RGB", (600, 400), "white")
        shot.paste("navy", (0, 0, 600, 70))
        ImageDraw.Draw(shot).text((20, 120), f"{text}\n{text[::-1]}", "black", font_size=18)
        shot.save(tmp_path / f"001/images/{item}.png")
        shot.resize((450, 300), Image.Resampling.LANCZOS).save(tmp_path / f"001/images/{item + 60}.jpg", quality=70)
    table = [(*row, item) for item, row in enumerate(rows)]
    result = prepared(tmp_path, table, ("text", "label", "image"), image="image")
    assert result.audit["copies"]["near_image"]["items"] == 40 and not result.audit["placeholders"]
    assert result.items["group"][:20].to_list() == result.items["group"][60:].to_list()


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


@given(st.lists(st.integers(1, 60), min_size=1, max_size=7))
def test_a_cut_by_date_is_sound_and_is_found_wherever_there_is_one(counts):
    dates = [str(2000 + year) for year, count in enumerate(counts) for _ in range(count)]

    def is_sound(cuts):
        sizes = Counter(split_by_date(date, cuts) for date in dates)
        return all(sizes[split] * parts >= len(dates) for split, parts in zip(SPLITS, (3, 50, 20), strict=True))

    cuts = date_cuts(dates)
    possible = ({"valid_from": valid, "test_from": test} for valid in set(dates) for test in set(dates))
    assert is_sound(cuts) if cuts else not any(map(is_sound, possible))


def test_what_holds_a_class_together_is_named_when_it_cannot_be_split(tmp_path):
    rows = [(text, label, label) for text, label in posts(60)]
    with pytest.raises(UserError, match=r"in 1 groups, because rows with one value of 'outlet' stay together"):
        prepared(tmp_path, rows, ("text", "label", "outlet"), group="outlet")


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
