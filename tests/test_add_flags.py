"""No flag of `add` is lost without a word, and what `add` says and suggests is true."""

import shlex
from collections import Counter

import pandas as pd
import pytest
from test_dataset_life import untracked  # noqa: F401 - a fixture
from test_public_layouts import items_of
from workspaces import posts, write_csv

pytestmark = pytest.mark.usefixtures("untracked")
POSTS = posts(120)
RUSSIAN = [(f"правительство скрывает {text}", {"fake": "фейк", "real": "правда"}[label]) for text, label in POSTS]


def refusal(workspace, *words):
    with pytest.raises(SystemExit) as refused:
        workspace.veriview("add", "mine", *words)
    return str(refused.value)


def follow_suggestion(workspace, *words):
    workspace.veriview(*shlex.split(refusal(workspace, *words).partition("Try: veriview")[2].splitlines()[0]))
    return items_of(workspace, "mine")


def shared_posts(path, label):
    """As FakeNewsNet has them: no labels, and a column of tweet ids that is far longer than the texts."""
    rows = [
        (f"site{row}.org/{row}", text, " ".join(str(10**17 + row * share) for share in range(40)))
        for row, (text, kind) in enumerate(POSTS)
        if kind == label
    ]
    return write_csv(path, rows, ("link", "title", "shared_in"))


@pytest.mark.parametrize("flag", ["--test", "--sheet", "--group", "--language"])
def test_a_second_value_does_not_silently_replace_the_first(workspace, capsys, flag):
    refusal(workspace, "posts.csv", flag, "en", flag, "de")
    assert f"{flag} takes one value, and was given both en and de" in capsys.readouterr().err


@pytest.mark.parametrize("real", ["desk_real", "desk_not_fake"])
def test_the_suggestion_takes_classes_from_file_names_and_no_numbers_for_texts(workspace, tmp_path, real):
    files = [shared_posts(tmp_path / "desk_fake.csv", "fake"), shared_posts(tmp_path / f"{real}.csv", "real")]
    assert Counter(follow_suggestion(workspace, *files).select("text", "label").rows()) == Counter(POSTS)


def test_no_column_is_suggested_as_labels_if_none_could_be(workspace, tmp_path):
    said = refusal(workspace, shared_posts(tmp_path / "january.csv", "fake"))
    assert "No column looks like labels" in said and said.endswith("--text title --label COL")


def test_the_suggestion_keeps_the_flags_that_were_given(workspace, tmp_path):
    early, late = write_csv(tmp_path / "early.csv", POSTS[:90]), write_csv(tmp_path / "late.csv", POSTS[90:])
    workspace.add("mine", early)
    items = follow_suggestion(workspace, early, "--test", late, "--replace")
    assert set(items.filter(split="test").select("text", "label").rows()) == set(POSTS[90:])


def test_each_appended_file_may_have_its_own_sheet(workspace, tmp_path):
    book = tmp_path / "weeks.xlsx"
    with pd.ExcelWriter(book) as writer:
        for sheet, rows in (("first", POSTS[:80]), ("second", POSTS[80:])):
            pd.DataFrame(rows, columns=["text", "label"]).to_excel(writer, sheet_name=sheet, index=False)
    workspace.add("mine", book, "--sheet", "first")
    workspace.veriview("add", "mine", book, "--append", "--sheet", "second")
    assert Counter(items_of(workspace, "mine").select("text", "label").rows()) == Counter(POSTS)


def test_the_first_files_encoding_does_not_garble_later_ones(workspace, tmp_path):
    rows = [(f"café {text}", label) for text, label in POSTS]
    workspace.add("mine", write_csv(tmp_path / "a.csv", rows[:60], encoding="cp850"), "--encoding", "cp850")
    for start, encoding, flags in ((60, "utf-8", []), (80, "utf-16", []), (100, "cp1252", ["--encoding", "cp1252"])):
        file = write_csv(tmp_path / f"{start}.csv", rows[start : start + 20], encoding=encoding)
        assert ("is Unicode" in workspace.veriview("add", "mine", file, "--append", *flags)) == (not flags)
    assert Counter(items_of(workspace, "mine").select("text", "label").rows()) == Counter(rows)


def test_a_wrong_encoding_is_named_before_the_columns_and_labels_that_it_garbles(workspace, tmp_path):
    file = write_csv(tmp_path / "old.csv", RUSSIAN, ("текст", "метка"), encoding="cp1251")
    named = ["--text", "текст", "--label", "метка", "--fake", "фейк"]
    for flags in ([], named, ["--text", "1", "--label", "2", "--fake", "фейк"]):
        assert "--encoding" in refusal(workspace, file, *flags)
    workspace.veriview("add", "mine", write_csv(tmp_path / "new.csv", RUSSIAN, ("текст", "метка")), *named)
    assert "--encoding" in refusal(workspace, file, "--append")


def test_appended_rows_cannot_bypass_a_split_by_date(workspace, tmp_path):
    rows, header = [(*row, f"{1900 + year}-01-01") for year, row in enumerate(POSTS)], ("text", "label", "day")
    workspace.add("mine", write_csv(tmp_path / "a.csv", rows[20:], header), "--date", "day")
    train, test = (
        write_csv(tmp_path / "train.csv", rows[10:20], header),
        write_csv(tmp_path / "test.csv", rows[:10], header),
    )
    assert "split by --date" in refusal(workspace, "--append", "--test", test)
    assert "split by --date" in refusal(workspace, train, test, "--append")


def test_an_appended_file_called_test_is_not_learned_from_without_a_word(workspace, tmp_path):
    workspace.add("mine", write_csv(tmp_path / "a.csv", POSTS[:100]))
    said = workspace.veriview("add", "mine", write_csv(tmp_path / "test_unseen.csv", POSTS[100:]), "--append")
    assert "test_unseen.csv was not taken as test" in said
    assert "--replace" in refusal(workspace, "--append", "--ignore", "real")


def test_the_audit_gives_the_size_of_stories_and_does_not_call_them_retold(workspace, tmp_path):
    def telling(story, number):
        return " ".join(
            [*(f"s{story}w{word}" for word in range(6)), *(f"s{story}t{number}w{word}" for word in range(3))]
        )

    sizes = [5, *[2] * 39, *[1] * 40]
    rows = [(telling(story, n), ("fake", "real")[story % 2]) for story, size in enumerate(sizes) for n in range(size)]
    said = workspace.add("mine", write_csv(tmp_path / "a.csv", rows))
    assert "the largest with 5 items" in said and "only a shared topic" in said
