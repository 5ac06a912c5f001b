"""After any sequence of commands and signals, a dataset is the one that the user described, or the one before."""

import os
import random
import signal
import sys
from collections import Counter, deque
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from test_items import picture
from test_public_layouts import items_of
from test_stories import coin_tossed
from workspaces import posts, write_csv

from pipeline.building.review import review_table
from pipeline.cli import draft
from pipeline.cli import workspace as tools
from pipeline.datasets.ledger import LEDGER
from pipeline.datasets.splits import Draw
from pipeline.items.dataset import Dataset
from pipeline.store.spreadsheets import write_delimited

HEADER = ("id", "text", "label", "author", "day")


@pytest.fixture
def untracked(workspace, monkeypatch):
    """A workspace whose `add` does not wait for DVC to start."""
    monkeypatch.setattr(tools, "tool", lambda *words: None)
    monkeypatch.setattr(draft, "not_in_cache", lambda folder: [])
    return workspace


def splits_of(workspace, name="mine"):
    return dict(items_of(workspace, name).select("id", "split").rows())


def review_rows(workspace, name, target="label"):
    """The review table as a list of dicts, from a detector that knows nothing."""
    workspace.stage("prepare", name)
    dataset = Dataset.load(name)
    evens = np.full((len(dataset.items), len(dataset.targets[target])), 0.5)
    return review_table(dataset, target, evens, np.zeros(len(evens), dtype=int), evens[:, 0]).to_dicts()


def saved(path, rows):
    write_delimited(path, [list(rows[0]), *([str(cell) for cell in row.values()] for row in rows)])
    return path


class Life:
    """A state machine. `rows` is its model: by id, the text, class, author and day that the user has described."""

    def __init__(self, workspace, folder, seed):
        self.workspace, self.folder, self.random = workspace, folder, random.Random(seed)
        self.rows, self.splits, self.batches, self.seen = {}, {}, 0, set()
        self.stop, self.moves_left = None, 0
        self.ways = deque(["chance", "group", "date"])

    def signalling(self, move):
        """Wraps a way to move a file, so that the signal comes right after one of the moves."""

        def moved(*paths):
            result = move(*paths)
            self.moves_left -= 1
            if self.stop and not self.moves_left:
                os.kill(os.getpid(), self.stop)
            return result

        return moved

    def fresh(self, count):
        self.batches += 1
        days = [f"{2000 + self.batches}-{1 + item % 12:02}-{1 + item // 12:02}" for item in range(count)]
        return {
            f"{self.batches}-{item}": (f"{text} n{self.batches}x{item}", label, f"author {item % 25}", days[item])
            for item, (text, label) in enumerate(posts(count, self.batches))
        }

    def add(self, rows, fake, flags):
        """Whether it took effect. `fake` is the number that stands for fake in this dataset."""
        table = [(name, row[0], fake if row[1] == "fake" else 1 - fake, *row[2:]) for name, row in rows.items()]
        return self.run(
            write_csv(self.folder / "rows.csv", table, HEADER), "--text", "text", "--label", "label", *flags
        )

    def run(self, *words):
        before = self.workspace.snapshot()
        stops = [signal.SIGTERM, signal.SIGHUP, signal.SIGINT]
        self.stop = self.random.choice([None, None, None, *stops]) if self.rows else None
        self.moves_left = self.random.randint(1, 6)
        try:
            self.workspace.veriview("add", "mine", *words)
        except (SystemExit, KeyboardInterrupt) as error:
            assert self.stop and not isinstance(getattr(error, "code", 0), str), error
            changed = self.workspace.snapshot() != before
            self.seen.add("stopped late" if changed else "stopped early")
            return changed
        finally:
            self.stop = None
        return True

    def replace(self):
        fake, has_ids, by = self.random.choice([0, 1]), self.random.choice([False, True]), self.ways[0]
        # The same ids and texts come back, so that anything left over from before would show.
        rows = dict([pair for pair in self.rows.items() if pair[1][2]][:40]) | self.fresh(80)
        flags = ["--replace", "--slice", "author", "--fake", fake, *(["--id", "id"] if has_ids else [])]
        if self.add(rows, fake, flags + {"chance": [], "group": ["--group", "author"], "date": ["--date", "day"]}[by]):
            self.rows, self.splits, self.fake, self.has_ids, self.by = rows, {}, fake, has_ids, by
            self.ways.rotate()

    def append(self):
        rows = self.fresh(self.random.randint(1, 30))
        for name in self.random.sample([name for name in self.rows if self.rows[name][2]], self.random.randint(0, 20)):
            text, label, *rest = self.rows[name]
            rows[name] = (f"{text} (edited)" if self.has_ids else text, "real" if label == "fake" else "fake", *rest)
        if self.add(rows, self.fake, ["--append"]):
            self.rows |= rows
            self.seen.add(self.by)

    def review(self):
        """Some rows of the review table come back in any order, with a class, a number or nothing for a label."""
        names, rows = {row[0]: name for name, row in self.rows.items()}, {}
        table = self.random.sample(review_rows(self.workspace, "mine"), self.random.randint(1, 20))
        for row in table:
            name, label = names[row["text"]], self.random.choice(["fake", "real"])
            row["label"] = self.random.choice([label.upper(), self.fake if label == "fake" else 1 - self.fake, ""])
            row["id"] = self.random.choice([row["id"], "01-Dec"])
            rows |= {} if row["label"] == "" else {name: (row["text"], label, *self.rows[name][2:])}
        if self.run(saved(self.folder / "review.csv", table), "--append"):
            self.rows |= rows
            self.seen.add(f"reviewed by {self.by}")
            assert self.splits == self.current_splits()

    def answer(self):
        """Scored rows come back from a file of texts alone. The last has no label yet."""
        *answered, _ = rows = [(name, (*row[:2], None, None)) for name, row in self.fresh(4).items()]
        table = [{"text": row[0], "prediction": "fake", "error": "", "label": row[1]} for _, row in rows]
        table[-1]["label"] = ""
        if self.run(saved(self.folder / "asked.csv", table), "--append"):
            self.rows |= dict(answered)
            self.seen.add(f"answered by {self.by}")

    def be_refused(self):
        file = write_csv(self.folder / "more.csv", [("x", "a text", 1, "someone", "2000-01-01")], HEADER)
        flags = self.random.choice([["--append", "--language", "de"], ["--append", "--ignore", "0"], []])
        before = self.workspace.snapshot()
        with pytest.raises(SystemExit, match="--replace"):
            self.workspace.add("mine", file, *flags)
        assert self.workspace.snapshot() == before

    def current_splits(self):
        self.items = items_of(self.workspace, "mine")
        by_text = dict(self.items.select("text", "split").rows())
        return {name: by_text[row[0]] for name, row in self.rows.items()}

    def check(self):
        splits = self.current_splits()
        found = self.items.select("text", "label", pl.col("metadata:author").list.first()).rows()
        assert sorted(found) == sorted(row[:3] for row in self.rows.values())
        if self.by == "date":
            order = [splits[name] for name in sorted(splits, key=lambda name: self.rows[name][3] or "")]
            assert order == sorted(order, key=["train", "valid", "test"].index)
            assert 0.2 < order.count("test") / len(order) < 0.4
        else:
            assert self.splits.items() <= splits.items()
        if self.by == "group":
            assert len({(row[2], splits[name]) for name, row in self.rows.items() if row[2]}) == 25
        self.splits = splits
        assert not list(self.workspace.root.glob("data/raw/.adding-*"))


def test_any_sequence_of_commands_and_signals(untracked, tmp_path, monkeypatch):
    life = Life(untracked, tmp_path, seed=0)
    for name in ("rename", "replace"):
        monkeypatch.setattr(Path, name, life.signalling(getattr(Path, name)))
    steps = 2 * [life.append, life.review, life.answer] + [life.be_refused]
    for step in [step for _ in range(6) for step in (life.replace, *life.random.sample(steps, len(steps)))]:
        step()
        life.check()
    ways = {f"{step}{by}" for step in ("", "reviewed by ", "answered by ") for by in ("chance", "group", "date")}
    assert life.seen == ways | {"stopped early", "stopped late"}


@pytest.mark.parametrize("renames", [1, 2, 3])
def test_a_kill_in_mid_swap_is_finished_by_the_next_add(workspace, tmp_path, renames):
    old, new = posts(60), posts(70, seed=1)
    workspace.add("mine", write_csv(tmp_path / "a.csv", [(text, int(own == "real")) for text, own in old]), "--fake", 0)
    write_csv(tmp_path / "b.csv", [(text, int(own == "fake")) for text, own in new])
    script = f"""
import os, pathlib, sys
from pipeline.cli import draft, main
swap, left = draft.Draft._swap, [None] * {renames - 1}
def dying(move):
    return lambda *paths: (move(*paths), left.pop() if left else os._exit(9))
def killed(self):
    pathlib.Path.rename, pathlib.Path.replace = dying(pathlib.Path.rename), dying(pathlib.Path.replace)
    swap(self)
draft.Draft._swap = killed
main.main("add mine ../b.csv --text text --label label --fake 1 --replace".split())
"""
    assert workspace.run(sys.executable, "-c", script, check=False).returncode == 9
    assert ".csv" not in workspace.run("git", "status", "--short", "--untracked-files=all").stdout
    with pytest.raises(SystemExit, match="exists"):
        workspace.add("mine", tmp_path / "a.csv")
    assert items_of(workspace, "mine").select("text", "label").rows() == new
    assert not list(workspace.root.glob("data/raw/.adding-*"))


def test_replacing_keeps_files_that_are_not_veriviews(workspace):
    file = write_csv(workspace.root / "data/raw/mine/posts.csv", posts(60))
    (file.parent / "notes.txt").write_text("three weeks of work")
    with pytest.raises(SystemExit, match="holds other files"):
        workspace.add("mine", file)
    assert "notes.txt" in workspace.add("mine", file, "--replace")
    assert [path.read_text() for path in workspace.root.glob("data/set-aside/**/notes.txt")] == ["three weeks of work"]
    assert "Moved" not in workspace.add("mine", file.parent / "001/rows/posts.csv", "--replace")


def numbered(rows, start=0):
    return [(start + item, *row) for item, row in enumerate(rows)]


def test_a_corrected_row_keeps_its_given_split(untracked, tmp_path):
    rows = numbered(posts(120))
    train, test = (write_csv(tmp_path / name, own, HEADER[:3]) for name, own in (("a", rows[:80]), ("b", rows[80:])))
    untracked.add("mine", train, "--test", test, "--id", "id")
    before = splits_of(untracked)
    fixes = [(name, f"{text}.", label) for name, text, label in rows[70:]]
    untracked.add("mine", write_csv(tmp_path / "fix.csv", fixes, HEADER[:3]), "--append")
    untracked.add("mine", write_csv(tmp_path / "new.csv", numbered(posts(40, 1), 200), HEADER[:3]), "--append")
    after = splits_of(untracked)
    assert before.items() <= after.items() and Counter(after.values())["test"] == 40


def test_ids_that_start_again_replace_nothing_unconfirmed(untracked, tmp_path):
    untracked.add("mine", write_csv(tmp_path / "a.csv", numbered(posts(100)), HEADER[:3]), "--id", "id")
    again = write_csv(tmp_path / "b.csv", numbered(posts(30, 1)), HEADER[:3])
    with pytest.raises(SystemExit, match=r"rows would replace.*b\.csv:2.*a\.csv:2.*--confirm"):
        untracked.add("mine", again, "--append")
    assert "Left out 30: replaced" in untracked.add("mine", again, "--append", "--confirm")


def test_rounded_ids_lose_no_post(untracked, tmp_path):
    rows = [(f"1.2{item % 9}E+18", *row) for item, row in enumerate(posts(100))]
    assert "80 ids were rounded" in untracked.add(
        "mine", write_csv(tmp_path / "a", rows[:80], HEADER[:3]), "--id", "id"
    )
    untracked.add("mine", write_csv(tmp_path / "b", rows[75:], HEADER[:3]), "--append")
    items = items_of(untracked, "mine")
    assert sorted(items["text"]) == sorted(row[1] for row in rows) and items["group"].n_unique() > 80


def test_rows_that_repeat_an_item_are_votes(untracked, tmp_path):
    other = {"fake": "real", "real": "fake"}
    rows = [(item, text, vote) for item, text, own in numbered(posts(60)) for vote in (other[own], own, own, "skip")]
    rows += [(60, "a tie", "fake"), (60, "a tie", "real")]
    said = untracked.add("mine", write_csv(tmp_path / "a.csv", rows, HEADER[:3]), "--id", "id", "--ignore", "skip")
    assert items_of(untracked, "mine").select("text", "label").rows() == posts(60)
    assert "Left out 1: its votes are tied" in said and "Left out 60: its label is ignored" in said


def test_a_batchs_names_mean_that_batchs_images(untracked, tmp_path):
    def week(number, count):
        rows = [(*row, f"{item}.png") for item, row in enumerate(posts(count, number))]
        for item in range(count):
            picture(tmp_path / f"pictures{number}/{item}.png", 100 * number + item)
        return write_csv(tmp_path / f"week{number}/a.csv", rows, ("text", "label", "image")), rows

    first, rows = week(1, 50)
    untracked.add("mine", first, "--image", "image", "--images", tmp_path / "pictures1")
    with pytest.raises(SystemExit, match=r"None of the images.*--images"):
        untracked.add("mine", week(2, 10)[0], "--append")
    untracked.add("mine", week(2, 10)[0], "--append", "--images", tmp_path / "pictures2")
    # A correction need not bring its image again.
    fix = write_csv(tmp_path / "fix/a.csv", [(rows[0][0], "real", "0.png")], ("text", "label", "image"))
    assert "Left out 1: replaced" in untracked.add("mine", fix, "--append")
    assert items_of(untracked, "mine")["image_hashes"].list.first().n_unique() == 60


def test_a_row_tied_to_two_splits_is_left_out_alone(untracked, tmp_path):
    rows = [(*row, f"author {item % 30}") for item, row in enumerate(posts(120))]
    untracked.add("mine", write_csv(tmp_path / "a.csv", rows, HEADER[1:4]), "--group", "author")
    split = items_of(untracked, "mine")["split"].to_list()
    (_, label, author), copied = rows[split.index("train")], rows[split.index("test")][0]
    more = [(f"{copied}!", label, author), ("quite another post", label, author)]
    said = untracked.add("mine", write_csv(tmp_path / "b.csv", more, HEADER[1:4]), "--append")
    assert "Left out 1: tied to items in different splits" in said
    assert items_of(untracked, "mine")["split"].to_list() == [*split, "train"]


def test_a_dataset_of_workspace_format_1_keeps_its_split(untracked, tmp_path):
    """Its ledger has ids and groups alone, and each group was drawn by a hash of its name."""

    rows = numbered(coin_tossed(40, 5))
    untracked.add("mine", write_csv(tmp_path / "a.csv", rows, HEADER[:3]), "--id", "id")
    ledger = pl.DataFrame({"id": [str(row[0]) for row in rows]}).with_columns(group="group " + pl.col("id"))
    ledger.write_parquet(untracked.root / "data/raw/mine" / LEDGER)
    before = {name: Draw(0).alone(group) for name, group in ledger.rows()}
    assert list(before.values())[:6] == ["valid", "train", "train", "test", "train", "valid"]
    items = items_of(untracked, "mine")
    assert splits_of(untracked) == before and items.filter(split="test")["retold"].mean() > 0.9
    assert items.filter(pl.col("split") != "test")["group"].n_unique() < 50
    untracked.add("mine", write_csv(tmp_path / "b.csv", numbered(posts(50), 500), HEADER[:3]), "--append")
    assert before.items() <= splits_of(untracked).items()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--date", "day", "--group", "author"], "--date and --group"),
        (["--date", "day"], "cannot be cut.*'2030-01-01' \\(50\\)"),
        (["--fake", "fake", "--no-fake"], "--fake has no use"),
        (["--confirm"], "only with --append"),
    ],
)
def test_flags_that_cannot_hold_are_refused(untracked, tmp_path, flags, message):
    rows = [(*row, "someone", f"{2030 + row[0] % 2}-01-01") for row in numbered(posts(100))]
    with pytest.raises(SystemExit, match=message):
        untracked.add("mine", write_csv(tmp_path / "a.csv", rows, HEADER), *flags)


@pytest.mark.parametrize("has_text", [True, False])
def test_add_says_why_no_image_can_be_read(untracked, tmp_path, has_text):
    files = {"a.heic": b"\0\0\0\x18ftypheic", "b.jpg": b"\xff\xd8\xff", "notes": b"private"}
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    rows = [(text * has_text, label, list(files)[item % 3]) for item, (text, label) in enumerate(posts(60))]
    with pytest.raises(SystemExit, match=r"'a.heic' is a HEIC photo.*is not a readable image \(2 in all\)"):
        untracked.add("mine", write_csv(tmp_path / "a.csv", rows, ("text", "label", "image")), "--image", "image")
