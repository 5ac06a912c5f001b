"""Small files in the layouts of the public datasets, through `veriview add`."""

import http.server
import io
import json
import threading
import zipfile
from dataclasses import replace

import polars as pl
import pytest
from test_items import picture
from workspaces import posts, write_csv

from pipeline.config import Source
from pipeline.datasets import limits
from pipeline.datasets.preparing import prepare
from pipeline.datasets.readers.catalogue import READERS
from pipeline.datasets.rows import Reading

SIX = {"fake": ["pants-fire", "false", "barely-true"], "real": ["half-true", "mostly-true", "true"]}


def liar(folder):
    folder.mkdir()
    for seed, split in enumerate(("train", "valid", "test")):
        lines = (
            f'{split}{item}.json\t{SIX[label][item % 3]}\t"{text}\ttax\tspeaker\t3\t4\n'
            for item, (text, label) in enumerate(posts(60, seed))
        )
        (folder / f"{split}.tsv").write_text("".join(lines))
    return folder


def weibo(folder):
    (folder / "tweets").mkdir(parents=True)
    for seed, name in enumerate(("train_rumor", "train_nonrumor", "test_rumor", "test_nonrumor")):
        kind, lines = name.partition("_")[2], []
        for item, (text, _) in enumerate(posts(30, seed)):
            files = [f"{seed}x{item}x{turn}.jpg" for turn in range(item % 3)]
            for turn, file in enumerate(files):
                picture(folder / f"{kind}_images" / file, 1000 * seed + 10 * item + turn)
            urls = "".join(f"http://example.org/large/{file}|" for file in files)
            lines += [
                f"{seed}{item:03}|user|" + "|".join("x" * 13),
                f"{urls}null",
                f"{'谣言转发' if kind == 'rumor' else '记者报道'} {text}",
            ]
        (folder / "tweets" / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")
    return folder


def gossipcop(folder):
    for seed, split in enumerate(("train", "test")):
        rows = [(text, f"{item}.png", int(label == "real")) for item, (text, label) in enumerate(posts(60, seed))]
        write_csv(folder / f"gossip_{split}.csv", rows, ("content", "image", "label"))
        for item in range(0, 60, 2):
            picture(folder / f"Images/gossip_{split}/{item}.png", 100 * seed + item)
    return folder


def items_of(workspace, name):
    workspace.stage("prepare", name)
    return pl.read_parquet(workspace.root / f"data/prepared/{name}/items.parquet")


def test_liar(workspace, tmp_path):
    workspace.veriview("add", "liar", liar(tmp_path / "liar"))
    items = items_of(workspace, "liar")
    assert items["split"].to_list() == ["train"] * 60 + ["valid"] * 60 + ["test"] * 60
    assert items.select("text", "label").rows()[:60] == [(f'"{text}', label) for text, label in posts(60)]
    assert all(six in SIX[two] for two, six in items.select("label", "label6").rows())


def test_fakes_and_isot(workspace, tmp_path):
    rows = [(item, "Título", text, int(label == "real"), "") for item, (text, label) in enumerate(posts(90))]
    header = ("unit_id", "article_title", "article_content", "labels", "")
    workspace.veriview("add", "fakes", write_csv(tmp_path / "FA-KES-Dataset.csv", rows, header, "latin-1"))
    assert items_of(workspace, "fakes").select("text", "label").rows() == [
        (f"Título\n{text}", label) for text, label in posts(90)
    ]

    for name, seed, opening in (("Fake", 0, ""), ("True", 1, "NEW YORK/PARIS (Reuters) - ")):
        write_csv(
            tmp_path / f"isot/{name}.csv",
            [("Title", opening + text, name) for text, _ in posts(50, seed)],
            ("title", "text", "subject"),
        )
    workspace.veriview("add", "isot", tmp_path / "isot")
    assert items_of(workspace, "isot").filter(label="real")["text"].to_list() == [
        f"Title\n{text}" for text, _ in posts(50, 1)
    ]
    workspace.set({"keep_dateline": True})
    assert items_of(workspace, "isot")["text"].str.contains("Reuters").sum() == 50
    assert workspace.params.datasets == ["fakes", "isot"]


def test_weibo_and_gossipcop(workspace, tmp_path):
    workspace.veriview("add", "weibo", weibo(tmp_path / "weibo"))
    items = items_of(workspace, "weibo")
    assert items["images"].list.len().to_list() == [0, 1, 2] * 40
    assert (items["text"].str.starts_with("谣言") == (items["label"] == "fake")).all()
    workspace.veriview("add", "gossipcop", gossipcop(tmp_path / "gossip"))
    test = items_of(workspace, "gossipcop").filter(split="test")
    assert test.select("text", "label").rows() == posts(60, 1)
    assert test["images"][2][0].endswith("gossip_test/2.png")
    sources = workspace.params.sources
    assert (sources["weibo"].language, sources["weibo"].max_tokens, sources["gossipcop"].max_tokens) == ("zh", 160, 394)


def test_fakenewsnet(workspace, tmp_path):
    for item, (text, label) in enumerate(posts(90)):
        (folder := tmp_path / f"net/politifact/{label}/p{item}").mkdir(parents=True)
        (folder / "news content.json").write_text(json.dumps({"title": "Title", "text": text})[: 999 if item else 9])
    assert "Left out 1: the crawler saved no readable article" in workspace.veriview(
        "add", "fakenewsnet", tmp_path / "net"
    )
    assert set(items_of(workspace, "fakenewsnet").select("text", "label").rows()) == {
        (f"Title\n{text}", label) for text, label in posts(90)[1:]
    }


def test_a_wrong_layout_shows_the_expected_one(workspace, tmp_path):
    write_csv(tmp_path / "other/posts.csv", posts(5))
    expected = {
        "liar": "valid.tsv",
        "fakes": "article_content",
        "isot": "True.csv",
        "weibo": "rumor_images",
        "gossipcop": "gossip_test",
        "fakenewsnet": "news content",
    }
    for name, part in expected.items():
        with pytest.raises(SystemExit, match=f"(?s)expected layout.*{part}"):
            workspace.veriview("add", name, tmp_path / "other")
    with pytest.raises(SystemExit, match="EANN-KDD18"):
        workspace.veriview("add", "weibo")


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def test_downloads(workspace, tmp_path, monkeypatch):
    good = zipped({f"inner/{path.name}": path.read_bytes() for path in liar(tmp_path / "liar").iterdir()})
    served = {"/good.zip": good, "/cut.zip": good, "/short.zip": good[:500], "/leaves.zip": zipped({"../out.txt": "x"})}

    class Publisher(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(served[self.path])))
            self.end_headers()
            self.wfile.write(served[self.path][: 500 if self.path == "/cut.zip" else None])

    def add(name):
        monkeypatch.setitem(
            READERS, "liar", replace(READERS["liar"], url=f"http://127.0.0.1:{server.server_port}/{name}.zip")
        )
        return workspace.veriview("add", "liar", "--replace")

    with http.server.HTTPServer(("127.0.0.1", 0), Publisher) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        before = workspace.snapshot()
        for name, message in (("cut", "cut off"), ("short", "cut off"), ("leaves", "leaves its folder")):
            with pytest.raises(SystemExit, match=message):
                add(name)
        assert workspace.snapshot() == before
        assert "Kept 180 of 180" in add("good")
        monkeypatch.setattr(limits, "ARCHIVE_BYTES", 1000)
        with pytest.raises(SystemExit, match="unpacks to over"):
            add("good")
        server.shutdown()


@pytest.mark.parametrize(
    ("last", "kept"),
    [("Total,,", 80), ("TOTAL:,,40", 80), ("(40 rows)", 80), ("```", 80), ("Total,recall,news", 81), ("Go,,", 81)],
)
def test_a_line_of_totals_is_no_item(tmp_path, last, kept):
    for seed, name in enumerate(("True", "Fake")):
        rows = [("Title", text, "news") for text, _ in posts(40, seed)]
        file = write_csv(tmp_path / f"{name}.csv", rows, ("title", "text", "subject"))
    file.write_text(f"{file.read_text()}{last}\n\n")
    audit = prepare(Reading(tmp_path, Source(reader="isot"), tmp_path), seed=0).audit
    assert (audit["rows"], audit["kept"]) == (81, kept)
