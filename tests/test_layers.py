import json

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
from tiny_models import tiny_text_model
from workspaces import posts

from pipeline.device import Hardware
from pipeline.errors import UserError
from pipeline.tuning.upper_layers import UpperLayers
from pipeline.views.kinds import view_from_state, view_state
from pipeline.views.layers import LAYER_LISTS
from pipeline.views.pretrained import LanguageModel, Tokens
from pipeline.views.runners import DirectRunner

TEXTS = [" ".join(text.split()[: 1 + 3 * place]) for place, (text, _) in enumerate(posts(4))]


def fitted(view):
    view.runner = DirectRunner("cpu", "float32")
    return view.fit(TEXTS)


def hidden_states(model, text):
    ids = transformers.AutoTokenizer.from_pretrained(model)(text, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        given = transformers.AutoModel.from_pretrained(model)(ids, output_hidden_states=True)
    return [states[0].numpy() for states in (*given.hidden_states[:-1], given.last_hidden_state)]


@pytest.mark.parametrize("kind", LAYER_LISTS)
def test_the_lower_and_the_upper_layers_make_the_whole_model(kind, tmp_path):
    model = tiny_text_model(tmp_path, kind)
    view = fitted(Tokens(model=model, layer=-3))
    ran = []
    for number, layer in enumerate(view.backbone.network(Hardware()).get_submodule(LAYER_LISTS[kind]), 1):
        layer.register_forward_hook(lambda *_, number=number: ran.append(number))
    tokens = view.transform(TEXTS)
    assert set(ran) == {1}
    padded = torch.nn.utils.rnn.pad_sequence([torch.tensor(tokens[item]).float() for item in range(4)], True)
    upper = UpperLayers(view.backbone)
    given = upper(padded, torch.arange(padded.shape[1]) < torch.tensor(tokens.lengths)[:, None])
    for item in (0, 3):
        expected = hidden_states(model, TEXTS[item])
        np.testing.assert_allclose(tokens[item], expected[1], atol=4e-3)
        np.testing.assert_allclose(given[item, : len(expected[4])].detach(), expected[4], atol=1e-2)
    given.square().sum().backward()
    assert all(weight.grad is not None for weight in upper.parameters())
    assert all(weight.grad is None for weight in view.backbone.network(Hardware()).parameters())


@pytest.mark.parametrize("kind", ["roberta", "modernbert"])
def test_one_pass_gives_the_pools_of_several_layers_and_the_tokens(kind, tmp_path):
    model = tiny_text_model(tmp_path, kind)
    view, tokens = fitted(LanguageModel(model=model, layers=2)), fitted(Tokens(model=model, layer=3))
    alone, states = view.transform(TEXTS), hidden_states(model, TEXTS[2])
    np.testing.assert_allclose(alone[2], np.concatenate([states[2].mean(0), states[4].mean(0)]), atol=1e-5)
    view.share_pass([tokens, fitted(Tokens(model=model, layer=2, max_tokens=5))])
    assert view.backbone.outputs[1:] == [tokens.backbone]
    (pools, _), (rows, _) = view.backbone.encode_outputs(TEXTS, Hardware())
    np.testing.assert_array_equal(pools.values, alone)
    np.testing.assert_array_equal(rows.values, tokens.transform(TEXTS).values)
    assert [output.output_bytes(TEXTS) for output in view.backbone.outputs] == [
        pools.values.nbytes,
        rows.values.nbytes,
    ]


def test_a_new_view_pools_four_layers_and_one_of_format_1_the_last(tmp_path):
    view = fitted(LanguageModel(model=tiny_text_model(tmp_path, "bert"), max_tokens=256, pooling="mean"))
    state = view_state(view)
    del state["settings"]["layers"], state["settings"]["prompt"], state["learned"]["model_settings_"]
    old = view_from_state(state)
    old.runner = view.runner
    np.testing.assert_array_equal(old.transform(TEXTS), np.hsplit(view.transform(TEXTS), 4)[-1])


@pytest.mark.parametrize(("pooling", "include_prompt"), [("cls", True), (("mean", "max"), False)])
def test_a_models_own_pooling_prompt_and_length_are_followed(pooling, include_prompt, tmp_path):
    modules = [
        Transformer(tiny_text_model(tmp_path / "plain", "bert"), max_seq_length=9),
        Pooling(16, pooling, include_prompt),
    ]
    reference = SentenceTransformer(modules=modules, prompts={"a": "hoax audit "}, default_prompt_name="a")
    reference.save(model := str(tmp_path / "model"), create_model_card=False)
    np.testing.assert_allclose(fitted(LanguageModel(model=model)).transform(TEXTS), reference.encode(TEXTS), atol=1e-5)
    assert fitted(Tokens(model=model)).backbone.tokens("bank") == ["", "", "", "bank", ""]
    overruled = fitted(LanguageModel(model=model, pooling="mean", prompt="", max_tokens=6)).transform(TEXTS)
    np.testing.assert_allclose(
        overruled[3], hidden_states(model, " ".join(TEXTS[3].split()[:4]))[-1].mean(0), atol=1e-5
    )
    (tmp_path / "model/modules.json").write_text(json.dumps([{}]))
    with pytest.raises(UserError, match="files are damaged"):
        fitted(LanguageModel(model=model))


@pytest.mark.parametrize(("kind", "read"), [("bert", 32), ("roberta", 30), ("xlnet", 52)])
def test_a_long_text_stays_within_the_models_positions(kind, read, tmp_path):
    tokens = fitted(Tokens(model=tiny_text_model(tmp_path, kind))).transform(["hoax " * 50])
    assert tokens.lengths.tolist() == [read]


def test_a_split_that_cannot_be_made_is_refused(tmp_path):
    for kind, layer, message in (("xlnet", 2, "cannot be split.*'xlnet'"), ("bert", -4, "has 4 layers")):
        with pytest.raises(UserError, match=message):
            fitted(Tokens(model=tiny_text_model(tmp_path / kind, kind), layer=layer))
