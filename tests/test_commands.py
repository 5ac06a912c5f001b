"""init, add, preset and upgrade."""

import shlex

import pytest
from test_items import picture
from test_public_layouts import items_of
from workspaces import CHECKOUT, posts, veriview, write_csv

from pipeline import config
from pipeline.cli import workspace as release
from pipeline.errors import UserError


def test_init_refuses_a_folder_in_use(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(SystemExit, match="not an empty folder"):
        veriview("init", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_add_suggests_a_command_that_works(workspace, tmp_path):
    file = write_csv(
        tmp_path / "my posts.csv", [(item, *row) for item, row in enumerate(posts(90))], ("n", "Post body", "verdict")
    )
    with pytest.raises(SystemExit, match="Say which columns") as refusal:
        workspace.veriview("add", "mine", file)
    said = workspace.veriview(*shlex.split(str(refusal.value).partition("Try: veriview")[2]))
    assert "text: Post body" in said and "fake means: fake; real means: real" in said
    assert workspace.params.datasets == ["mine"]
    assert "data/raw/mine.dvc" in workspace.run("git", "ls-files").stdout


def test_a_refused_add_changes_nothing(workspace, tmp_path, monkeypatch):
    numbered = write_csv(tmp_path / "a.csv", [(text, int(label == "real")) for text, label in posts(90)])
    workspace.add("mine", numbered, "--fake", "0")
    mixed = write_csv(tmp_path / "b.csv", [*posts(90), ("one more", "Fkae")])
    before = workspace.snapshot()
    for words, message in [
        (["new", numbered], "never guessed"),
        (["new", numbered, "--fake", "2"], "No row is labelled '2'"),
        (["new", mixed, "--fake", "fake"], "'fkae'"),
        (["new", tmp_path / "absent.csv"], "absent.csv"),
        (["new", numbered, "--fake", "0", "--image", "text"], "--images"),
        (["new", numbered, "--fake", "0", "--language", "klingon"], "--language klingon"),
        (["New.Name", numbered], "cannot name a dataset"),
        (["mine", numbered], "--append.*--replace"),
        (["mine", mixed, "--append"], "neither fake.*'fkae'"),
    ]:
        with pytest.raises(SystemExit, match=message):
            workspace.add(*words)

    def broken(*words):
        raise UserError("disk trouble")

    monkeypatch.setattr(release, "tool", broken)
    with pytest.raises(SystemExit, match="disk trouble"):
        workspace.add("mine", write_csv(tmp_path / "c.csv", posts(80)), "--replace")
    assert workspace.snapshot() == before


def test_mixed_spellings_of_two_classes_and_classes_that_are_not_fake(workspace, tmp_path):
    spellings = {"fake": ["Fake", " FAKE", "0", "0.0", "FALSE"], "real": ["real", "1", "1.0", "TRUE", "Real "]}
    rows = [(text, spellings[label][item % 5]) for item, (text, label) in enumerate(posts(90))]
    workspace.add("mixed", write_csv(tmp_path / "a.csv", rows), "--fake", "0")
    assert items_of(workspace, "mixed").select("text", "label").rows() == posts(90)
    rows = [(text, "spam" if label == "fake" else "ham") for text, label in posts(90)]
    assert "no class is fake" in workspace.add("sms", write_csv(tmp_path / "b.csv", rows))


def test_one_file_or_one_folder_a_class_and_given_splits(workspace, tmp_path):
    rows = posts(120)
    for name in ("fake", "real"):
        write_csv(
            tmp_path / f"files/{name.title()}.csv",
            [row[:1] for row in rows if row[1] == name],
            [" Text" if name == "fake" else "text"],
        )
        (tmp_path / "folders" / name).mkdir(parents=True)
    for item, (text, label) in enumerate(rows):
        (tmp_path / f"folders/{label}/{item}.txt").write_text(text)
    workspace.veriview("add", "files", tmp_path / "files", "--text", "text")
    workspace.veriview("add", "folders", tmp_path / "folders")
    files, folders = (items_of(workspace, name).sort("id") for name in ("files", "folders"))
    assert files.equals(folders) and set(files.select("text", "label").rows()) == set(rows)

    first, second, third = (write_csv(tmp_path / f"{start}.csv", rows[start : start + 40]) for start in (0, 40, 80))
    workspace.add("given", first, "--valid", second, "--test", third)
    assert items_of(workspace, "given")["split"].to_list() == ["train"] * 40 + ["valid"] * 40 + ["test"] * 40


def test_appending_corrects_rows_and_moves_none(workspace, tmp_path):
    header, flags = ("id", "text", "label", "image"), ("--id", "id", "--image", "image")
    rows = [
        (f"p{item}", text, label, f"pics\\{item}" if item < 40 else "") for item, (text, label) in enumerate(posts(120))
    ]
    for item in range(40):
        for batch in ("first", "second"):
            picture(tmp_path / f"{batch}/pics/{item}.png", item)
    workspace.add("mine", write_csv(tmp_path / "first/a.csv", rows, header), *flags)
    before = items_of(workspace, "mine")
    # New texts on old images, near copies of old texts, and corrections.
    more = [(f"q{item}", text, label, f"pics\\{item}") for item, (text, label) in enumerate(posts(40, seed=1))]
    more += [(f"r{item}", f"{row[1]} wow", row[2], "") for item, row in enumerate(rows[40:80])]
    more += [(row[0], text, "fake", "") for row, (text, _) in zip(rows[100:], posts(20, seed=2), strict=True)]
    said = workspace.veriview(
        "add", "mine", write_csv(tmp_path / "second/a.csv", more, header), "--append", "--confirm"
    )
    after = items_of(workspace, "mine")
    splits = dict(after.select("id", "split").rows())
    assert "Left out 20: replaced" in said and len(after) == 200
    assert all(splits[name] == split for name, split in before.select("id", "split").rows())
    assert all(
        splits[f"q{item}"] == splits[f"p{item}"] and splits[f"r{item}"] == splits[f"p{40 + item}"] for item in range(40)
    )
    assert after.filter(id="p100")["text"].item() == posts(20, seed=2)[0][0]


def test_presets_change_values_only_and_can_be_undone(workspace):
    original = (workspace.root / "params.yaml").read_text()
    workspace.veriview("preset", "paper")
    assert "falcon" in workspace.params.text_views and workspace.params.regions.model == "vgg19"
    workspace.veriview("preset", "quick")
    assert workspace.params.regions.model == "resnet50" and not workspace.params.subsets.enabled
    workspace.veriview("preset", "default")
    assert (workspace.root / "params.yaml").read_text() == original == (CHECKOUT / "params.yaml").read_text()
    presets = {name: set(config.read_yaml(CHECKOUT / f"presets/{name}.yaml")) for name in ("default", "quick", "paper")}
    assert presets["default"] == presets["quick"] | presets["paper"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"veiws": 3}, "veiws: is not a parameter. Did you mean 'views'"),
        ({"mvir.epoch": 3}, "mvir.epoch: is not a parameter. Did you mean 'epochs'"),
        ({"sources.demo.langauge": "de"}, "Did you mean 'language'"),
        ({"views": 0}, "views: is 0"),
        ({"text_views": ["tfdif"]}, "Did you mean 'tfidf'"),
        ({"autoencoders": ["jointAE"]}, "Did you mean 'jointAAE'"),
        ({"grid.classifiers": ["svn"]}, "Did you mean 'svm'"),
        ({"view_settings.glove.sise": 3}, "view_settings.glove.sise.*'size'"),
        ({"view_settings.glove.size": -3}, "view_settings.glove.size"),
        ({"view_settings.glove.pretrained": "no/such.txt"}, "no/such.txt"),
        ({"training.hidden": [8]}, "training.start"),
    ],
)
def test_a_wrong_parameter_is_named(workspace, changes, message):
    workspace.set(changes)
    with pytest.raises(UserError, match=message):
        workspace.stage("configure")
