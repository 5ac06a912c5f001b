"""What the detector stage says about its labels, slices, robustness and need for labels, and the transfer stage."""

import random
import subprocess
import sys
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from workspaces import FILLER, PLAIN, Workspace, posts, read_csv, write_csv

from pipeline.building.learning_curve import SHARES, nested_samples
from pipeline.building.rewrites import REWRITES
from pipeline.building.slice_values import parts_by_value
from pipeline.building.slices import slice_scores
from pipeline.items.dataset import METADATA, Dataset
from pipeline.statistics.rates import Rate

FORMULA = '=HYPERLINK("x") <b>|*'
FLIPPED = {f"p{number}" for number in range(10, 600, 40)}
OTHER = {"fake": "real", "real": "fake"}


def desk_rows():
    """`hoax` gives the label, but for the flips."""
    for number, (text, label) in enumerate(posts(600, signal=1)):
        desk = ["News", "news", FORMULA, "sport", ""][number % 5]
        text = f"@{text}" if number % 7 == 0 else text
        yield f"p{number}", text, OTHER[label] if f"p{number}" in FLIPPED else label, desk, number


def shouted_rows():
    """Only capitals give the label."""
    for number, (text, _) in enumerate(posts(240, seed=1, signal=0.5)):
        yield (text.upper(), "fake") if number % 2 else (text, "real")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reviewing")
    made = Workspace.new(folder / "ws")
    made.set(PLAIN | {"text_views": ["tfidf"], "grid.enabled": False, "single_views.enabled": False})
    made.set({"references.enabled": False})
    desks = write_csv(folder / "desks.csv", desk_rows(), ["id", "text", "label", "desk", "doubt"])
    made.add("desks", desks, "--id", "id", "--slice", "desk", "--slice", "doubt")
    made.train("desks")
    learned = [row for row in review(made, "desks") if row["split"] == "train" and row["text"][0] != "'"][-30:]
    test = [(f"Wow: {row['text']} https://example.org/{row['id']}", row["label"]) for row in learned]
    test = write_csv(folder / "held.csv", [*test, *list(shouted_rows())[160:]])
    made.add("shouted", write_csv(folder / "shouted.csv", list(shouted_rows())[:160]), "--test", test)
    made.train("shouted")
    topics = [(text, text[0] if text[0] in "bd" else "other") for text, _ in posts(120, seed=2)]
    made.add("topics", write_csv(folder / "topics.csv", topics), "--slice", "text")
    made.train("topics")
    made.stage("transfer")
    return made


def review(workspace, name):
    return read_csv(workspace.root / f"data/results/{name}/detector/review-label.csv")


def card(workspace, name):
    return (workspace.root / f"models/{name}/label/MODEL_CARD.md").read_text()


def test_flipped_labels_lead_the_review_table(trained):
    rows = review(trained, "desks")
    assert ",".join(rows[0]) == "id,text,label,prediction,probability,doubt,split,desk,column doubt"
    assert len(rows) == 600 and {row["id"] for row in rows[: len(FLIPPED)]} == FLIPPED
    doubts = [float(row["doubt"]) for row in rows]
    assert doubts == sorted(doubts, reverse=True) and doubts[len(FLIPPED) - 1] > 0.5 > doubts[len(FLIPPED)]
    assert all((float(row["probability"]) > 0.5) == ("hoax" in row["text"]) for row in rows)


def test_a_label_is_doubted_where_its_retellings_have_another(trained, tmp_path):
    """The labels are drawn by story, so a detector that holds whole stories out can know nothing."""
    draw, rows = random.Random(0), []
    for story in range(60):
        words, label = ["".join(draw.choices("abcdefghijklmnop", k=6)) for _ in range(12)], draw.choice(list(OTHER))
        rows += [(f"{story}-{telling}", " ".join([*words, FILLER[telling]]), label) for telling in range(5)]
    wrong = {f"{story}-2" for story in range(8)}
    rows = [(name, text, OTHER[label] if name in wrong else label) for name, text, label in rows]
    trained.add("retold", write_csv(tmp_path / "retold.csv", rows, ["id", "text", "label"]), "--id", "id")
    trained.train("retold")
    assert {row["id"] for row in review(trained, "retold")[: len(wrong)]} == wrong


def test_users_text_stays_text_in_the_tables_and_the_card_and_out_of_git(trained):
    for name in ("review", "slices"):
        file = trained.root / f"data/results/desks/detector/{name}-label.csv"
        cells = [cell for row in read_csv(file) for cell in row.values()]
        assert file.read_bytes().startswith(b"\xef\xbb\xbf") and f"'{FORMULA}" in cells
        assert not [cell for cell in cells if cell.startswith(("=", "@"))]
    assert r'| desk | =HYPERLINK("x") \<b\>\|\* |' in card(trained, "desks")
    assert not any("HYPERLINK" in file.read_text() for file in trained.root.glob("metrics/**/*.csv"))
    assert trained.run("git", "check-ignore", "models/desks/label/MODEL_CARD.md").stdout
    # A value that few items have may be a post's own text.
    assert not any(row["text"] in card(trained, "topics") for row in review(trained, "topics"))


def test_slices_match_a_count_by_hand(trained):
    slices = read_csv(trained.root / "data/results/desks/detector/slices-label.csv")
    shown = {row["value"].lower(): row for row in slices if row["slice"] == "desk"}
    assert shown.keys() == {"news", "sport", "(blank)", f"'{FORMULA}".lower()}
    test = [row for row in review(trained, "desks") if row["split"] == "test"]
    for value, found in shown.items():
        pairs = [(row["label"], row["prediction"]) for row in test if (row["desk"].lower() or "(blank)") == value]
        (found_fakes, misses), (alarms, passed) = metrics.confusion_matrix(*zip(*pairs, strict=True))
        counts = [int(found[name]) for name in ("items", "fakes", "false_alarms", "misses")]
        assert counts == [len(pairs), found_fakes + misses, alarms, misses]
        rates = [float(found[name]) for name in ("false_alarm_rate", "miss_rate", "macro_f1")]
        macro_f1 = metrics.f1_score(*zip(*pairs, strict=True), average="macro")
        assert rates == pytest.approx([alarms / (alarms + passed), misses / (found_fakes + misses), macro_f1], abs=1e-4)
    assert [" to " in row["value"] for row in slices if row["slice"] == "doubt"] == [True] * 5


def parts(values):
    return {name: rows.tolist() for name, rows in parts_by_value([[value] if value else [] for value in values])}


def test_values_are_grouped_by_their_kind():
    assert parts(["https://www.A.org/1", "http://a.org/2?x", ""]) == {"a.org": [0, 1], "(blank)": [2]}
    assert list(parts([*"0" * 40, *map(str, range(1, 61)), "unknown"])) == [
        *("0", "1 to 20", "21 to 40", "41 to 60", "unknown")
    ]
    assert list(parts([f"2024-0{month}-{day}" for month in (1, 2) for day in range(10, 29)])) == ["2024-01", "2024-02"]
    assert list(parts(["2024-03-01"] * 3 + [""] * 2 + ["2023-12-31"])) == ["2023-12-31", "2024-03-01", "(blank)"]
    many = parts([*(f"user{number}" for number in range(5000)), "Top", "Top", "top", ""])
    assert len(many) <= 22 and next(iter(many)) == "Top" and many["(blank)"] == [5003]
    assert sorted(row for rows in many.values() for row in rows) == list(range(5004))


@given(st.lists(st.lists(st.text("ab,1.-", max_size=3) | st.integers(-9, 99).map(str), max_size=1), min_size=1))
def test_every_item_is_in_some_part(cells):
    assert {row for _, rows in parts_by_value(cells) for row in rows} == set(range(len(cells)))


def test_a_value_is_named_only_if_it_fares_worse_beyond_chance():
    draw = np.random.default_rng(0)
    truth, party = draw.integers(2, size=3000), draw.choice(list("abcdefgh"), 3000)
    items = {
        "label": np.array(["fake", "real"])[truth],
        "group": np.arange(3000),
        METADATA + "party": party[:, None].tolist(),
    }
    facts = {"targets": {"label": ["fake", "real"]}, "source": {"slice": ["party"]}}
    dataset = Dataset("made", pl.DataFrame(items).with_columns(split=pl.lit("test")), facts)
    even = np.where(draw.random(3000) < 0.2, 1 - truth, truth)
    assert slice_scores(dataset, "label", even).sentences[0].startswith("No value fares worse")
    harsh = np.where((party == "c") & (truth == 1) & (draw.random(3000) < 0.3), 0, even)
    (sentence,) = slice_scores(dataset, "label", harsh).sentences
    share = np.mean(harsh[(party == "c") & (truth == 1)] == 0)
    assert sentence.startswith(f"Where party is c, the detector raises a false alarm on {share:.1%}")


@given(st.integers(1, 60), st.integers(0, 60), st.integers(1, 4))
def test_a_rate_has_the_exact_interval_and_copies_do_not_narrow_it(items, events, copies):
    happened = np.arange(items) < events
    exact = stats.binomtest(int(happened.sum()), items).proportion_ci()
    rate = Rate.of(happened.repeat(copies), np.arange(items).repeat(copies))
    assert rate.interval() == pytest.approx([exact.low, exact.high])


@given(st.lists(st.integers(0, 12), min_size=2, max_size=60), st.data())
def test_no_events_never_leave_a_higher_rate_open_than_some(groups, data):
    groups = np.array(groups)
    some = np.array(data.draw(st.lists(st.booleans(), min_size=len(groups), max_size=len(groups))))
    none = np.zeros(len(groups), dtype=bool)
    exact = stats.binomtest(0, len(set(groups))).proportion_ci().high
    assert Rate.of(none, groups).interval()[1] == pytest.approx(exact)
    assert Rate.of(some, groups).interval()[1] >= exact - 1e-9
    assert Rate.of(~some, groups).interval()[0] <= Rate.of(~none, groups).interval()[0] + 1e-9


def test_two_events_among_single_items_do_not_narrow_the_interval():
    groups = np.r_[np.arange(10), np.repeat([10, 11], 20)]
    highs = [Rate.of(np.arange(50) < events, groups).interval()[1] for events in range(6)]
    assert highs == sorted(highs)


def test_a_small_slice_has_the_exact_interval_and_no_macro_f1_of_one_class():
    labels, predicted = ["real"] * 6 + ["fake"] * 5, np.array([1] * 7 + [0, 0, 0, 1])
    items = {"label": labels, "group": range(11), METADATA + "site": [["mixed"]] * 7 + [["fakes"]] * 4}
    facts = {"targets": {"label": ["fake", "real"]}, "source": {"slice": ["site"]}}
    dataset = Dataset("made", pl.DataFrame(items).with_columns(split=pl.lit("test")), facts)
    mixed, fakes = slice_scores(dataset, "label", predicted).table.to_dicts()
    exact = stats.binomtest(6, 7).proportion_ci()
    assert [mixed["accuracy_low"], mixed["accuracy_high"]] == pytest.approx([exact.low, exact.high], abs=1e-6)
    assert mixed["macro_f1"] == pytest.approx(6 / 13, abs=1e-6)
    assert fakes["accuracy"] == 0.75 and fakes["macro_f1"] is None


def test_rewrites_keep_links_numbers_and_words():
    text = 'It\'s -3.5%, says "U.S. envoy"...to @Al: https://t.co/Ab_C'
    assert {name: rewrite(text) for name, rewrite in REWRITES.items() if name in ("title case", "no punctuation")} == {
        "title case": 'It\'s -3.5%, Says "U.S. Envoy"...To @Al: https://t.co/Ab_C',
        "no punctuation": "It's -3.5% says U.S envoy to @Al https://t.co/Ab_C",
    }
    assert all("https://t.co/Ab_C" in rewrite(text) != text for rewrite in REWRITES.values())


def test_robustness_shows_a_detector_that_reads_capitals(trained):
    rates = {
        name: {
            row["rewrite"]: float(row["flip_rate"]) for row in read_csv(trained.root / f"metrics/{name}/robustness.csv")
        }
        for name in ("shouted", "desks")
    }
    assert rates["shouted"]["lower case"] > 0.2 < rates["shouted"]["upper case"]
    assert rates["shouted"]["no punctuation"] == rates["desks"]["lower case"] == 0
    assert "detector.ignore_style" in card(trained, "shouted")


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 30)), min_size=1, max_size=80))
def test_smaller_samples_are_whole_groups_within_larger_ones(pairs):
    labels, groups = np.array(pairs).T
    samples = nested_samples(labels, groups, 0)
    assert len(samples) == len(SHARES) and all(sample.any() for sample in samples)
    assert all(not set(groups[sample]) & set(groups[~sample]) for sample in samples)
    assert all((smaller <= larger).all() for smaller, larger in pairwise(samples))


def test_the_curve_tells_a_learned_task_from_one_that_needs_labels(trained, tmp_path):
    def verdict(name):
        return trained.json(f"data/results/{name}/detector/label.json")["learning_curve"]["sentences"][0]

    assert verdict("desks").startswith("More labels like these are unlikely to help")
    # Each of many rare words has a label of its own, so each must be met.
    draw = random.Random(0)
    words = ["".join(draw.choices("abcdefghijklmnop", k=6)) for _ in range(250)]
    picks = [draw.randrange(len(words)) for _ in range(900)]
    rows = [(" ".join([words[pick], *draw.sample(FILLER, 4)]), ["fake", "real"][pick % 2]) for pick in picks]
    trained.add("rare", write_csv(tmp_path / "rare.csv", rows))
    trained.train("rare")
    curve = read_csv(trained.root / "metrics/rare/learning_curve.csv")
    assert verdict("rare").startswith("More labels would probably help") and verdict("rare") in card(trained, "rare")
    assert float(curve[0]["accuracy"]) < 0.65 < float(curve[-1]["accuracy"])


def test_transfer_agrees_with_predict_on_what_is_not_overlap(trained, tmp_path):
    rows = read_csv(trained.root / "metrics/transfer.csv")
    pair = {row["method"]: row for row in rows if (row["trained_on"], row["tested_on"]) == ("desks", "shouted")}
    new = list(shouted_rows())[160:]
    trained.veriview("predict", "models/desks/label", write_csv(tmp_path / "new.csv", new), "-o", tmp_path / "out.csv")
    right = [row["prediction"] == row["label"] for row in read_csv(tmp_path / "out.csv")]
    assert list(pair) == ["detector", "baseline", "majority"]
    assert {(row["items"], row["overlap"]) for row in pair.values()} == {("80", "30")}
    assert float(pair["detector"]["accuracy"]) == pytest.approx(np.mean(right), abs=1e-4)
    assert float(pair["majority"]["accuracy"]) == 0.5
    unlike = [row["note"] for row in rows if "topics" in (row["trained_on"], row["tested_on"])]
    assert unlike == ["The classes differ."] * 4


def test_transfer_loads_nothing_heavy_for_one_dataset(workspace):
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "stages.transfer"], capture_output=True, text=True)
    assert not done.returncode and not any(name in done.stderr for name in ("numpy", "polars", "torch"))
    assert (workspace.root / "metrics/transfer.csv").read_text().count("\n") == 1
