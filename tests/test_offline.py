"""What is asked of the model hub, and when. The hub is a server of the tests' own."""

import shutil

import numpy as np
import pytest
from huggingface_hub import hf_hub_download
from pretend_card import pretend_card
from tiny_hub import FIRST, TEXT, forget_models, tiny_hub
from tiny_models import tiny_text_model

from pipeline.datasets.archives import download
from pipeline.device import Hardware
from pipeline.errors import UserError
from pipeline.store import retries
from pipeline.store.fingerprint import fingerprint
from pipeline.views.backbone import local_revision, revision_of
from pipeline.views.hub import load_network, model_path
from pipeline.views.pretrained import LanguageModel

SECOND = "2" * 40
TEXTS = ["hoax bank", "audit"]


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "PAUSES", (0, 0))
    with tiny_hub(tmp_path) as served:
        tiny_text_model(tmp_path / TEXT / FIRST)
        yield served


def encoded(model):
    forget_models()
    return LanguageModel(model=model).fit(TEXTS).transform(TEXTS)


def test_a_model_is_fetched_once_and_only_what_is_needed_of_it(hub):
    for unwanted in ("pytorch_model.bin", "modeling.py", "onnx/config.json"):
        (file := hub.folder / TEXT / FIRST / unwanted).parent.mkdir(exist_ok=True)
        file.write_text("unwanted")
    first = encoded(TEXT)
    fetched = {file.name for file in model_path(TEXT, FIRST).iterdir()}
    assert fetched == {"config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"}
    hub.requests.clear()
    assert np.array_equal(first, encoded(TEXT)) and np.array_equal(first, encoded(f"{TEXT}@{FIRST[:12]}"))
    assert hub.requests == []


def test_what_another_program_cached_is_used_or_completed(hub):
    for file in ("config.json", "model.safetensors"):
        hf_hub_download(TEXT, file)
    hub.requests.clear()
    load_network(TEXT, revision_of(TEXT), Hardware())
    assert hub.requests == []
    assert encoded(TEXT).any()


def test_another_programs_download_changes_no_revision_and_a_pin_does(hub):
    first = encoded(TEXT)
    tiny_text_model(hub.folder / TEXT / SECOND, "bert")
    hub.main = SECOND
    assert SECOND in hf_hub_download(TEXT, "config.json")
    assert revision_of(TEXT) == FIRST and np.array_equal(first, encoded(TEXT))
    assert np.array_equal(encoded(f"{TEXT}@{SECOND}"), encoded(str(hub.folder / TEXT / SECOND)))
    shutil.rmtree(hub.cache)
    assert revision_of(TEXT) == SECOND and np.array_equal(first, encoded(f"{TEXT}@{FIRST}"))


def test_pinning_the_revision_in_use_keeps_the_cached_output(hub):
    plain, pinned = (LanguageModel(model=model).fit(TEXTS).backbone for model in (TEXT, f"{TEXT}@{FIRST}"))
    assert fingerprint(plain) == fingerprint(pinned)


def test_a_dropped_request_is_tried_again_and_a_refused_one_is_not(hub):
    hub.dropping = 2
    assert revision_of(TEXT) == FIRST
    hub.requests.clear()
    with pytest.raises(UserError, match="'lab/absent' cannot be loaded"):
        revision_of("lab/absent")
    assert len(hub.requests) == 1


def test_a_download_that_stopped_between_shards_is_finished(hub):
    whole = encoded(folder := str(hub.folder / TEXT / FIRST))
    network = load_network(folder, "", Hardware())
    (hub.folder / TEXT / FIRST / "model.safetensors").unlink()
    network.save_pretrained(folder, max_shard_size="20KB")
    hub.refused = (max((hub.folder / TEXT / FIRST).glob("model-*")).name,)
    with pytest.raises(UserError, match="cannot be loaded"):
        encoded(TEXT)
    hub.refused = ()
    assert np.array_equal(whole, encoded(TEXT))


def test_a_machine_that_is_too_small_hears_so_before_the_download(hub):
    with pretend_card(memory=30_000), pytest.raises(UserError, match="does not fit in the GPU's memory: it needs"):
        load_network(TEXT, revision_of(TEXT), Hardware("cuda"))
    assert hub.requests and not any("safetensors" in request for request in hub.requests)


def test_local_models_under_a_cache_folder_have_revisions_of_their_own(tmp_path):
    for name in "ab":
        (tmp_path / ".cache" / name / ".cache").mkdir(parents=True)
        (tmp_path / ".cache" / name / "weights").write_text(name)
    before = local_revision(tmp_path / ".cache/a")
    (tmp_path / ".cache/a/.cache/record").write_text("of a download")
    assert local_revision(tmp_path / ".cache/a") == before != local_revision(tmp_path / ".cache/b")


def test_a_datasets_download_is_tried_again(hub, tmp_path):
    hub.dropping = 2
    file = download(f"{hub.address}/{TEXT}/resolve/main/config.json", tmp_path)
    assert file.read_bytes() == (hub.folder / TEXT / FIRST / "config.json").read_bytes()
    hub.dropping = 3
    with pytest.raises(UserError, match="failed or was cut off"):
        download(f"{hub.address}/{TEXT}/resolve/main/config.json", tmp_path)
