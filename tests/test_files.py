"""Files as people hold them: packed, nested, split by name, or not readable at all."""

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import shlex
import shutil
from collections import Counter
from datetime import datetime

import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pyarrow import ipc, parquet
from workspaces import posts, write_csv

from pipeline.config import Source
from pipeline.datasets import limits
from pipeline.datasets.files import sort_files
from pipeline.datasets.image_names import ImageFinder
from pipeline.datasets.readers import liar
from pipeline.datasets.readers.cells import read_file, read_table
from pipeline.datasets.reading_notes import reading_notes
from pipeline.datasets.rows import Reading
from pipeline.datasets.split_names import split_in
from pipeline.datasets.suggestion import require_columns
from pipeline.datasets.tables.table import Table
from pipeline.errors import UserError

POSTS = posts(12)
RECORDS = [{"text": text, "label": label} for text, label in POSTS]
FRAME = pd.DataFrame(RECORDS)


def source(**flags):
    return Source(**{"text": ["text"], "label": ["label"]} | flags)


def read(path, **flags):
    return [(row.text, *row.votes) for row in read_file(path, source(**flags), None)]


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def arrow(writer):
    table, file = pa.Table.from_pylist(RECORDS), io.BytesIO()
    with writer(file, table.schema) as own:
        own.write_table(table)
    return file.getvalue()


FORMATS = {
    "a.csv": FRAME.to_csv(index=False).encode(),
    "a.jsonl": json_lines(RECORDS).encode(),
    "lines.txt": json_lines(RECORDS).encode(),
    "a.parquet": arrow(parquet.ParquetWriter),
    "stream.arrow": arrow(ipc.new_stream),
    "a.feather": arrow(ipc.new_file),
    "a.train": "".join(f"__label__{label} {text}\n" for text, label in POSTS).encode(),
}
COMPRESSIONS = {
    "": bytes,
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    ".lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}
SHAPES = {
    **{way: FRAME.to_json(orient=way) for way in ("records", "columns", "index", "split", "table")},
    "lists": json.dumps(FRAME.to_dict("list")),
    "arrays": json.dumps([["text", "label"], *POSTS]),
    "wrapped": json.dumps({"version": 2, "result": {"count": 12, "posts": RECORDS}, "users": [{"name": "a"}]}),
    "wrapped alone": json.dumps({"data": {f"p{number}": record for number, record in enumerate(RECORDS)}}),
    "parts": json.dumps({"first": RECORDS[:5], "second": RECORDS[5:]}, indent=1),
    "pages": json_lines([RECORDS[:5], RECORDS[5:]]),
    "one after another": "".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.mark.parametrize("suffix", COMPRESSIONS)
@pytest.mark.parametrize("name", FORMATS)
def test_each_format_in_each_compression(tmp_path, name, suffix):
    assert read(saved(tmp_path / (name + suffix), COMPRESSIONS[suffix](FORMATS[name]))) == POSTS


@pytest.mark.parametrize("shape", SHAPES)
def test_json_shapes(tmp_path, shape):
    path = saved(tmp_path / "a.json", SHAPES[shape])
    assert read(path) == POSTS
    assert len(list(Table(path))) == len(POSTS)


def test_a_key_for_each_row_leaves_rows_short_and_loses_nothing(tmp_path):
    path = saved(tmp_path / "a.jsonl", json_lines({"text": "a", f"k{row}": row} for row in range(2000)))
    assert [row.cells for row in Table(path)] == [["a", {f"k{row}": row}] for row in range(2000)]
    assert Table(path, ["k7"]).columns == ["text", "k7", "other_fields"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv"])
def test_nested_fields_lists_and_votes(tmp_path, name):
    votes = [{"by": "a", "said": {"choices": ["Fake"]}}, {"by": "b", "said": {"choices": ["Real"]}}]
    records = [{"post": {"words": ["two", "words"], "user": {"id": 7}}, "votes": votes, "tags": ["x", "y"]}]
    path = tmp_path / name
    saved(tmp_path / "a.jsonl", json_lines(records))
    parquet.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    pd.DataFrame(records).to_csv(tmp_path / "a.csv", index=False)
    labels = {"votes": ("fake", "real"), "votes.1.said.choices.0": ("real",), "tags.0": ("x",), "tags.*": ("x", "y")}
    for label, expected in labels.items():
        assert read(path, text=["post.words"], label=[label]) == [("two words", *expected)]
    assert next(read_file(path, source(text=["post.words"], label=[], group="post.user.id"), None)).group == "7"
    with pytest.raises(UserError, match=r"several labels.*--label tags\.0"):
        read(path, text=["post.words"], label=["tags"])
    with pytest.raises(UserError, match=r"Did you mean 'post\.words'"):
        read(path, text=["post.word"], label=["votes"])


def test_records_in_memory_keep_their_blank_rows_and_their_cells():
    records = [{"post": {"text": "a"}, "n": 1.5}, {}, {"post": {"text": '{"b":  1}'}}]
    rows = list(read_table(Table.of_records(records, "The records"), Source(text=["post.text"]), None))
    assert [row.text for row, _ in rows] == ["a", "", '{"b":  1}']
    assert rows[0][1] == [{"text": "a"}, 1.5]


def test_images_and_label_names_inside_parquet(tmp_path):
    file, path = io.BytesIO(), tmp_path / "a.parquet"
    Image.new("RGB", (4, 4)).save(file, "PNG")
    features = {"info": {"features": {"label": {"names": ["genuine", "hoax"], "_type": "ClassLabel"}}}}
    table = pa.table({"text": ["a", "b"], "label": [0, 1], "image": [{"bytes": file.getvalue(), "path": "x"}, None]})
    parquet.write_table(table.replace_schema_metadata({"huggingface": json.dumps(features)}), path)
    first, second = read_file(path, source(image=["image"]), ImageFinder([]))
    assert [(name[-4:], data) for name, data in first.images.items()] == [(".png", file.getvalue())]
    assert not second.images
    assert read(path, fake=["hoax"]) == [("a", "genuine"), ("b", "hoax")]
    assert read(path, fake=["1"], real=["0"]) == [("a", "0"), ("b", "1")]
    with pytest.raises(UserError, match="0 'genuine' and 1 'hoax'"):
        require_columns([path], source(), [], no_fake=False)


def test_a_workbook_keeps_its_types_and_shows_a_rounded_id(tmp_path):
    cells = ["007", "true", 12, 1.2345e-10, True, datetime(2024, 1, 31, 8, 30), 1.2653e18]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        book.add_worksheet().write_column("C3", ["text", *cells])
    found = [row.cells[0] for row in Table(tmp_path / "a.xlsx")]
    assert found == cells and list(map(type, found)) == list(map(type, cells))
    ids = [row.id for row in read_file(tmp_path / "a.xlsx", source(label=[], id="text"), None)]
    assert ids[2] == "12" and ids[-1].endswith("E+18")


def test_a_stray_cell_is_named_before_memory_is_taken(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["text", "label"])
        sheet.write("AZ900000", "x")
    with pytest.raises(UserError, match=r"stray cell.*AZ900000"):
        read(tmp_path / "a.xlsx")


def test_an_apostrophe_that_protects_a_cell_is_not_text(tmp_path):
    texts = {"'@anna hi": "@anna hi", "'=1+1": "=1+1", "'tis so": "'tis so", "'@anna' said": "'@anna' said"}
    assert read(write_csv(tmp_path / "a.csv", [(text, "x") for text in texts])) == [(t, "x") for t in texts.values()]
    scored = write_csv(tmp_path / "b.csv", [("'@anna said 'no'", "x", "fake")], ("text", "label", "prediction"))
    assert read(scored) == [("@anna said 'no'", "x")]


@given(st.integers(0, 11), st.sampled_from([b"\xff", b"\xe4\xb8", b"\x92"]))
def test_a_bad_byte_spoils_only_itself(tmp_path_factory, bad_row, bad_bytes):
    lines = [f"señor 新闻 {row}".encode() + (bad_bytes if row == bad_row else b"") + b",x\n" for row in range(12)]
    path = saved(tmp_path_factory.getbasetemp() / "bad.csv", b"text,label\n" + b"".join(lines))
    assert [text.rstrip("\ufffd") for text, _ in read(path)] == [f"señor 新闻 {row}" for row in range(12)]
    assert f"line {bad_row + 2}." in reading_notes([path], source(), [])[0]


@pytest.mark.parametrize(
    ("language", "encoding", "text"),
    [
        ("th", "cp874", "ข่าวปลอมวันนี้"),
        ("zh", "cp950", "這是一個新聞報導，請勿轉傳"),
        ("zh", "gb18030", "这是一个新闻报道"),
        ("ja", "cp932", "これはニュースです"),
        ("ja", "euc_jp", "これはニュースです"),
        ("ru", "cp1251", "Последние новости"),
    ],
)
def test_older_encodings_are_read_and_named_or_refused(tmp_path, language, encoding, text):
    path = write_csv(tmp_path / "a.csv", [(text, "x")] * 9, encoding=encoding)
    assert read(path, language=language) == [(text, "x")] * 9
    assert encoding in reading_notes([path], source(language=language), [])[0]
    with pytest.raises(UserError, match="--encoding"):
        reading_notes([path], source(), [])


def test_files_of_two_encodings_that_were_joined(tmp_path):
    path = saved(tmp_path / "a.csv", "text,label\ncafé,x\n".encode() + "“señor”,x\n".encode("cp1252"))
    assert read(path) == [("café", "x"), ("“señor”", "x")]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_liar_as_a_spreadsheet_saves_it(tmp_path, quoting):
    texts = ['He said "no" twice', '"All of it"', "plain"]
    for split in ("train", "valid", "test"):
        rows = [("1.json", "false", text) for text in texts]
        write_csv(tmp_path / f"{split}.tsv", rows, None, delimiter="\t", quoting=quoting)
    assert [row.text for row in liar.read(Reading(tmp_path, Source(), tmp_path))] == texts * 3


def test_what_is_not_used_is_said(tmp_path):
    table, columns = saved(tmp_path / "a.csv", FORMATS["a.csv"]), saved(tmp_path / "a.parquet", FORMATS["a.parquet"])
    assert reading_notes([table, columns], source(), []) == []
    assert "--sheet has no use" in reading_notes([table], source(sheet="one"), [])[0]
    assert "--encoding has no use" in reading_notes([columns], source(encoding="cp1252"), [])[0]
    parts = saved(tmp_path / "a.json", json.dumps({"train": RECORDS, "test": RECORDS}))
    assert "--split key" in reading_notes([parts], source(), [])[0]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pkl", pickle.dumps(RECORDS), "pickle.*read_pickle"),
        ("a.pkl.gz", gzip.compress(pickle.dumps(RECORDS)), "pickle"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.csv", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.csv.gz", gzip.compress(FORMATS["a.csv"])[:-20], "cut off"),
        ("a.arrow", FORMATS["stream.arrow"][:-200], "not a readable"),
        ("a.json", SHAPES["parts"][:-20], "not valid JSON"),
        ("a.csv.xz", lzma.compress(b"a" * 20_000), "is over"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_what_is_not_read_is_named(tmp_path, monkeypatch, name, content, message):
    monkeypatch.setattr(limits, "TEXT_FILE_BYTES", 10_000)
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path / name, content))


def test_texts_and_labels_in_separate_files_are_recognised(tmp_path):
    for name in ("train_text.txt", "train_labels.txt"):
        saved(tmp_path / "lines" / name, "a\nb\n")
    with pytest.raises(UserError, match=r"train_labels\.txt.*paste"):
        sort_files([tmp_path / "lines"], {}, tmp_path, False)
    halves = [write_csv(tmp_path / f"{name}.csv", [(1, "a")], ("id", name)) for name in ("text", "label")]
    with pytest.raises(UserError, match=r"text\.csv has the texts and label\.csv the labels"):
        require_columns(halves, source(), [], no_fake=False)
    table = write_csv(tmp_path / "ids" / "a.csv", [("17_1", "x"), ("17_2", "y")])
    assert "look like ids" in reading_notes([table], source(), [])[0]
    saved(tmp_path / "ids/all/17_1.txt", "The text")
    with pytest.raises(UserError, match=r"17_1\.txt"):
        reading_notes([table], source(), [])


def test_split_words():
    names = {"news_test": "test", "newsTest": "test", "TRAIN-00001-of-00002": "train", "dev2": "valid"}
    names |= {"testset": "test"} | dict.fromkeys(("latest", "PROTEST", "TESTIMONY", "values", "train_test"), "")
    assert {name: split_in(name) for name in names} == names


@pytest.mark.parametrize(
    "expected",
    [
        {"train": ["train-0-of-2.csv", "train-1-of-2.csv.gz"], "valid": ["dev_seen.csv"], "test": ["news_test.csv"]},
        {"train": ["train.tsv"], "valid": ["dev.tsv"]},
        {"rows": ["news.csv"], "test": ["news_test.csv"]},
        {"train": ["train/test_kits.csv"], "test": ["test/a.csv"]},
        {"rows": ["test_a.csv", "test_b.csv"]},
        {"train": ["train.txt"], "test": ["test.txt"]},
    ],
)
@pytest.mark.parametrize("packing", [None, "zip", "gztar"])
def test_splits_by_name_and_files_passed_over(tmp_path, expected, packing):
    given = tmp_path / "dev"
    for name in ["README.md", "dataset_info.json", *(name for names in expected.values() for name in names)]:
        saved(given / name, "x")
    if packing:
        given = tmp_path / shutil.make_archive(tmp_path / "packed", packing, given)
    parts, notes = sort_files([given], {}, tmp_path, True)
    assert {part: [file.name for file in files] for part, files in parts.items()} == {
        part: [name.rpartition("/")[2] for name in names] for part, names in expected.items()
    }
    assert "README.md, dataset_info.json" in notes[0]


@pytest.mark.parametrize("layout", ["{label}/{row}.json", "{label}/{row}.txt", "{label}_train.csv", "{label}/test.csv"])
def test_a_label_from_the_name_of_a_file_or_its_folder(tmp_path, layout):
    for row, (text, label) in enumerate(POSTS):
        path = tmp_path / "news" / layout.format(label=label, row=row)
        if path.suffix == ".csv":
            write_csv(path, [[own] for own, kind in POSTS if kind == label], ["text"])
        else:
            saved(path, json.dumps({"text": text, "replies": [{"text": "no"}]}) if path.suffix == ".json" else text)
    flags = {"text": [] if layout.endswith(".txt") else ["text"], "label": []}
    files = sort_files([tmp_path / "news"], {}, tmp_path, bool(flags["text"]))[0]["rows"]
    require_columns(files, source(**flags), [], no_fake=False)
    assert Counter(row for file in files for row in read(file, **flags)) == Counter(POSTS)


def test_the_suggested_command_reads_nested_fields_from_an_archive(tmp_path):
    tasks = [
        {"id": row, "drafts": [], "data": {"body": text}, "notes": [{"by": 1, "value": {"choices": [label]}}]}
        for row, (text, label) in enumerate(POSTS)
    ]
    path = saved(tmp_path / "export" / "tasks.json", json.dumps(tasks))
    archive = tmp_path / shutil.make_archive(tmp_path / "export", "zip", path.parent)
    with pytest.raises(UserError) as refusal:
        require_columns(sort_files([archive], {}, tmp_path, False)[0]["rows"], Source(), [], no_fake=False)
    _, text, _, label = shlex.split(str(refusal.value).rpartition("Try: ")[2])
    assert read(path, text=[text], label=[label]) == POSTS
