"""The manual's week, with its own commands."""

import os
import shlex
from pathlib import Path

from workspaces import Workspace, code_blocks, posts, read_csv, veriview, write_csv

HEADER = ["post_id", "body", "verdict", "desk"]
VERDICTS = {"fake": "false", "real": "true"}
MISLABELLED = {"7", "77", "177"}


def run(block):
    """`dvc repro` stands for the stages up to the detector, with no language model. Other tests run DVC itself."""
    output = ""
    for line in block.splitlines():
        program, *words = shlex.split(line)
        here = Workspace(Path.cwd())
        if program == "cd":
            os.chdir(*words)
        elif program == "veriview":
            output += veriview(*words)
        elif line == "dvc repro":
            here.set({"text_views": ["tfidf"], "grid.enabled": False, "compute.workers": 1})
            here.train("posts")
        else:
            here.run("bash", "-ec", line)
    return output


def rewrite(file, change):
    rows = [row | change(row) for row in read_csv(file)]
    write_csv(file, [row.values() for row in rows], list(rows[0]))


def test_a_week_of_an_analysts_work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labelled = {str(number): post for number, post in enumerate(posts(300, signal=1))}
    today = {f"new-{number}": post for number, post in enumerate(posts(100, seed=1, signal=1))}
    returning = next(name for name, (_, label) in labelled.items() if label == "fake")
    today |= {f"copy-{number}": (f"WOW {labelled[returning][0]}", "fake") for number in range(5)}
    truth = {name: label for name, (_, label) in (labelled | today).items()}
    rows = [
        (name, text, "false" if (label == "fake") != (name in MISLABELLED) else "true", "ab"[int(name) % 2])
        for name, (text, label) in labelled.items()
    ]
    write_csv(tmp_path / "posts.csv", rows, HEADER)
    write_csv(tmp_path / "today.csv", [(name, text) for name, (text, _) in today.items()], HEADER[:2])
    train, copy, correct, rank, ask, retrain = code_blocks("docs/week.md", "sh")
    table = tmp_path / "study/data/results/posts/detector/review-label.csv"

    run(train + copy)
    assert {row["value"] for row in read_csv(table.with_name("slices-label.csv"))} == {"a", "b"}
    assert {row["id"] for row in read_csv(tmp_path / "review.csv")[:3]} == MISLABELLED

    rewrite(tmp_path / "review.csv", lambda row: {"label": truth[row["id"]]})
    run(correct)
    splits = {row["id"]: row["split"] for row in read_csv(tmp_path / "review.csv")}
    assert {row["id"]: (row["label"], row["split"]) for row in read_csv(table)} == {
        name: (truth[name], splits[name]) for name in labelled
    }

    assert "Unlike the training data" in run(rank)
    queue = read_csv(tmp_path / "queue.csv")
    assert len(queue) == 20 and {truth[row["post_id"]] for row in queue} == {"fake"}
    assert {"copies", "seen_id", "seen_label", "unfamiliar", "probability"} <= set(queue[0])

    run(ask)
    rewrite(tmp_path / "asked.csv", lambda row: {"verdict": VERDICTS[truth[row["post_id"]]]})
    run(retrain)
    asked = {row["post_id"] for row in read_csv(tmp_path / "asked.csv")}
    assert len(asked) == 30 and not any(name.startswith("copy") for name in asked)
    assert {row["id"]: row["label"] for row in read_csv(table)} == {name: truth[name] for name in {*labelled, *asked}}
    veriview("predict", "models/posts/label", "../today.csv", "-o", "../again.csv")
    again = {row["post_id"]: row for row in read_csv(tmp_path / "again.csv")}
    assert all(again[name]["seen_id"] == name for name in asked) and again["copy-0"]["seen_id"] == returning
