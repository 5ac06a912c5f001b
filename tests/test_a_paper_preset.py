"""The paper preset and DVC's experiments, through the real commands. Named to start first, as it takes longest."""

import json

import polars as pl
import pytest
import torch
import transformers
from test_public_layouts import weibo
from tokenizers import Tokenizer, models, pre_tokenizers
from torchvision.models import VGG19_Weights, vgg19
from workspaces import FILLER, PLAIN, Workspace


def tiny_model(folder, config):
    """The real architecture, small and untrained. Like Falcon's, its tokeniser has no pad token."""
    words = Tokenizer(models.WordLevel({word: place for place, word in enumerate(["<end>", "谣言", *FILLER])}, "<end>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<end>").save_pretrained(folder)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


@pytest.fixture(scope="module")
def caches(tmp_path_factory):
    """Falcon and VGG-19 where the users' own loading calls look for them."""
    folder = tmp_path_factory.mktemp("caches")
    torch.manual_seed(0)
    shape = {"vocab_size": 100, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    for name, config in (
        ("tiiuae--falcon-7b", transformers.FalconConfig(**shape)),
        (
            "google-bert--bert-base-chinese",
            transformers.BertConfig(**shape | {"num_hidden_layers": 2}, intermediate_size=16),
        ),
    ):
        tiny_model(folder / f"hub/models--{name}/snapshots/{'a' * 40}", config)
        (folder / f"hub/models--{name}/refs").mkdir()
        (folder / f"hub/models--{name}/refs/main").write_text("a" * 40)
    with torch.device("meta"):
        features = vgg19().features
    for layer in features.to_empty(device="cpu")[:]:
        if isinstance(layer, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(layer.weight)
            torch.nn.init.zeros_(layer.bias)
    (checkpoints := folder / "torch/hub/checkpoints").mkdir(parents=True)
    torch.save(
        features.state_dict(prefix="features."), checkpoints / VGG19_Weights.IMAGENET1K_V1.url.rpartition("/")[2]
    )
    return {"HF_HUB_CACHE": str(folder / "hub"), "HF_HUB_OFFLINE": "1", "TORCH_HOME": str(folder / "torch")}


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory, caches):
    folder = tmp_path_factory.mktemp("paper")
    workspace = Workspace.new(folder / "ws")
    for image in sorted(weibo(folder / "weibo").rglob("*.jpg")):
        if int(image.stem.split("x")[1]) > 3:
            image.unlink()
    workspace.veriview("add", "weibo", folder / "weibo")
    workspace.veriview("preset", "paper")
    off = {f"mvir_studies.{name}.enabled": False for name in ("ablations", "layers", "views")}
    workspace.set(
        PLAIN
        | off
        | {"mvir.tuned_layers": 1}
        | {"text_views": ["tfidf", "falcon"], "views": 8, "mvir.width": 16, "mvir.epochs": 2, "detector.folds": 2}
    )
    workspace.run("dvc", "repro", **caches)
    workspace.run("git", "add", "--all")
    workspace.run("git", "commit", "--message", "A first run")
    return workspace


def changes(workspace, *revisions):
    return json.loads(workspace.run("dvc", "metrics", "diff", "--json", *revisions).stdout)[
        "metrics/weibo/details.json"
    ]


def test_falcon_vgg19_and_mvir_ran(reproduced):
    falcon, regions = (
        reproduced.json(f"data/features/weibo/{name}/manifest.json") for name in ("views/falcon", "regions")
    )
    assert (falcon["model"], falcon["revision"], falcon["shape"]) == ("tiiuae/falcon-7b", "a" * 40, [120, 16])
    assert (regions["model"], regions["shape"]) == ("vgg19", [12 * 14 * 14, 512])
    assert {"probe", "mvir", "grid", "detector"} < reproduced.json("metrics/summary.json")["weibo"]["label"].keys()
    page = (reproduced.root / "metrics/report.html").read_text()
    assert "EANN (quoted)" in page and "MViR (measured here)" in page
    assert (
        "What did MViR look at?" in page and page.count("<figcaption>View 8<") == page.count("<figcaption>View 1<") > 0
    )
    assert "Departures from the MViR paper" in page and "pushes the views apart" not in page
    assert pl.read_csv(reproduced.root / "metrics/weibo/grid.csv")["error"].is_null().all()


def test_git_holds_no_item_and_a_second_run_does_nothing(reproduced, caches):
    assert not reproduced.run("git", "grep", "--files-with-matches", "-e", FILLER[0], "-e", "谣言", check=False).stdout
    assert reproduced.stages_run("dvc", "repro", **caches) == ["protect"]
    plots = json.loads(reproduced.run("sh", "-c", "dvc plots show --json 2>/dev/null").stdout)
    assert {"metrics/weibo/grid.csv", "metrics/weibo/figures/label-calibration.png"} <= plots["data"].keys()


def test_an_experiment_on_views_reruns_only_mvir_and_what_follows(reproduced, caches):
    cells = reproduced.units("fit_cell")
    ran = reproduced.stages_run("dvc", "exp", "run", "-S", "views=12", **caches)
    assert "mvir@weibo" in ran
    assert {name.partition("@")[0] for name in ran} <= {
        "protect",
        "configure",
        "mvir",
        "mvir_study",
        "detector",
        "analyse",
        "transfer",
        "report",
        "check",
    }
    assert (
        changes(reproduced)["label.mvir.views"] == {"old": 8, "new": 12, "diff": 4}
        and reproduced.units("fit_cell") == cells
    )


@pytest.mark.whole
def test_two_queued_experiments_share_the_work_folder(reproduced, caches):
    before = reproduced.units("fit_mvir")
    for views in (2, 3):
        reproduced.run("dvc", "exp", "run", "--queue", "--name", f"views-{views}", "-S", f"views={views}")
    reproduced.run("dvc", "exp", "run", "--run-all", "--jobs", "2", **caches)
    found = changes(reproduced, "views-2", "views-3")
    assert found["label.mvir.views"]["diff"] == 1 and found["label.mvir.valid_loss"]["diff"] != 0
    assert len(reproduced.units("fit_mvir")) >= len(before) + 2
