import gzip
import random

import numpy as np
import pytest
import torch
from gensim.models import FastText, KeyedVectors, fasttext
from safetensors.torch import load_file, save_file
from scipy import sparse
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from test_items import picture
from tiny_models import tiny_text_model
from tokenizers import Regex, pre_tokenizers
from transformers import AutoTokenizer
from workspaces import FILLER, SMALL_IMAGE_MODEL, SMALL_TEXT_MODEL, posts

from pipeline.config import Compute
from pipeline.device import Hardware
from pipeline.errors import UserError
from pipeline.executor import Executor
from pipeline.matrices import Ragged, dense
from pipeline.store import shards
from pipeline.store.state import load_state, save_state
from pipeline.views.batching import halving
from pipeline.views.cached_runner import CachedRunner
from pipeline.views.cleaning import clean, vocabulary
from pipeline.views.filling import view_from_state, view_state
from pipeline.views.glove import cooccurrences, factorise
from pipeline.views.kinds import make_view
from pipeline.views.ngrams import Ngrams
from pipeline.views.pretrained import LanguageModel, Tokens
from pipeline.views.pretrained_images import Regions
from pipeline.views.runners import DirectRunner
from pipeline.views.scaling import Scaler
from pipeline.views.text_backbone import TextBackbone
from pipeline.views.words import FIRST_RULES

TEXTS = ["The council closed two bridges.", "", "A much longer sentence " * 20, "Short one", "Short two"]


def exact(view):
    view.runner = DirectRunner("cpu", "float32")
    return view


def test_cleaning():
    documents = clean(["The dogs were RUNNING to https://t.co/x1, at 10!", "A dog runs; cats #sleep"], "en")
    assert documents == [["dog", "run", "10"], ["dog", "run", "cat", "sleep"]]
    assert vocabulary(documents) == ["dog", "run"]
    assert clean(["Die Häuser und der Hund"], "de") == [["haus", "hund"]]
    assert clean(["我们的记者在北京报道。"], "zh") == [["记者", "北京", "报道"]]


def test_tfidf_matches_scikit_learn():
    texts = [text + " " + text[:20] for text, _ in posts(60)]
    ours = Ngrams().fit(texts).transform(texts)
    expected = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts)
    np.testing.assert_allclose(ours.toarray(), expected.toarray(), atol=1e-6)


@pytest.mark.parametrize("kind", ["counts", "ngrams", "word2vec", "glove", "fasttext"])
def test_a_view_separates_two_topics_and_survives_saving(kind, tmp_path):
    draw = random.Random(0)
    labels = np.arange(200) % 2
    texts = [" ".join(draw.sample(FILLER[label::2], 8)) for label in labels]
    view = make_view("own", {"kind": kind}, "en")
    model = make_pipeline(view, Scaler(), LogisticRegression()).fit(texts[:150], labels[:150])
    assert model.score(texts[150:], labels[150:]) > 0.95
    save_state(tmp_path / "view", view_state(view))
    new = [*texts[150:], "", "unseen words only"]
    expected = dense(make_view("own", {"kind": kind}, "en").fit(texts[:150]).transform(new))
    np.testing.assert_array_equal(dense(view_from_state(load_state(tmp_path / "view")).transform(new)), expected)


def test_glove_counts_by_distance_and_fits_the_log_counts():
    counts = cooccurrences([["a", "b", "c"], ["c", "a"]], ["a", "b", "c"], window=2)
    np.testing.assert_allclose(counts.toarray(), [[0, 1, 1.5], [1, 0, 1], [1.5, 1, 0]])
    factors = np.random.default_rng(0).normal(0, 0.6, (30, 3))
    logs = 4 + factors @ factors.T
    word, context = factorise(sparse.csr_matrix(np.exp(logs).astype(np.float32)), size=8, seed=0)
    assert np.abs(word @ context.T - logs).mean() < 0.1 * logs.std() + 0.05


def test_pretrained_files_in_every_format(tmp_path):
    texts = ["dog cat dog", "cat zzzq zzzq"]
    vectors = KeyedVectors(2)
    vectors.add_vectors(["Dog", "cat", "dog"], np.array([[1, 2], [3, 4], [9, 9]], dtype=np.float32))
    vectors.save_word2vec_format(tmp_path / "a.bin", binary=True)
    vectors.save_word2vec_format(tmp_path / "a.vec")
    glove = "the 0 0\nat name@x.org . 5 5\ndog 1 2\ncat 3 4\n"
    (tmp_path / "a.txt").write_text(glove)
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(glove.encode()))
    for kind, name in (("word2vec", "a.bin"), ("fasttext", "a.vec"), ("glove", "a.txt"), ("glove", "a.txt.gz")):
        view = make_view("own", {"kind": kind, "pretrained": str(tmp_path / name)}, "en").fit(texts)
        np.testing.assert_allclose(view.transform(["dogs and a cat", "zzzq"]), [[2, 3], [0, 0]])

    subwords = FastText([["dog", "cat"]], vector_size=4, min_count=1, bucket=50)
    fasttext.save_facebook_model(subwords, str(tmp_path / "b.bin"))
    view = make_view("own", {"kind": "fasttext", "pretrained": str(tmp_path / "b.bin")}, "en").fit(texts)
    np.testing.assert_allclose(view.transform(["zzzq"])[0], subwords.wv["zzzq"], atol=1e-6)
    (tmp_path / "bad.txt").write_text("dog 1 2\ncat 3\n")
    with pytest.raises(UserError, match=r"bad\.txt.*cannot be loaded"):
        make_view("own", {"kind": "glove", "pretrained": str(tmp_path / "bad.txt")}, "en").fit(texts)


def test_scaling():
    values = np.random.default_rng(0).normal(5, [1, 2, 3, 0], (50, 4)).astype(np.float32)
    counts = sparse.random(50, 9, density=0.2, random_state=0, format="csr", dtype=np.float32)
    for view in (values, counts):
        assert dense(Scaler().fit_transform(view)).var(axis=0).sum() == pytest.approx(1, abs=1e-4)
        expected = MinMaxScaler().fit_transform(dense(view))
        np.testing.assert_allclose(dense(Scaler(method="minmax").fit_transform(view)), expected, atol=1e-5)
    assert sparse.issparse(Scaler().fit_transform(counts))


def test_pooling_matches_sentence_transformers():
    view = exact(LanguageModel(model=SMALL_TEXT_MODEL, max_tokens=32)).fit(TEXTS)
    ours, reference = view.transform(TEXTS), SentenceTransformer(SMALL_TEXT_MODEL, device="cpu")
    reference.max_seq_length = 32
    np.testing.assert_allclose(ours / np.linalg.norm(ours, axis=1, keepdims=True), reference.encode(TEXTS), atol=1e-5)
    assert view.facts()["items_cut"] == 1 and len(view.facts()["revision"]) == 40
    tokens = exact(Tokens(model=SMALL_TEXT_MODEL, max_tokens=32)).fit(TEXTS).transform(TEXTS)
    assert tokens.lengths.tolist() == [8, 2, 32, 4, 4] and tokens.values.dtype == np.float16
    np.testing.assert_allclose(tokens.means(), ours, atol=2e-3)


def test_spacing_cannot_sway_a_model_that_makes_tokens_of_spaces(tmp_path):
    tokeniser = AutoTokenizer.from_pretrained(model := tiny_text_model(tmp_path))
    tokeniser.backend_tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"\s"), "isolated")
    tokeniser.save_pretrained(model)
    texts = ["hoax audit\nhoax", "hoax  \t audit \n\n hoax"]
    pooled, tokens = (exact(kind(model=model)).fit(texts) for kind in (LanguageModel, Tokens))
    np.testing.assert_allclose(*pooled.transform(texts), atol=1e-6)
    assert tokens.pieces(texts[1]) == ["", "hoax", " ", "audit", "\n", "hoax", ""]
    assert tokens.transform(texts).lengths.tolist() == [7, 7]
    as_released = exact(Tokens(model=model, word_rules=FIRST_RULES)).fit(texts)
    assert as_released.transform(texts).lengths.tolist() == [7, 13]


def test_the_language_chooses_the_model():
    models = {"en": "a", "other": "b"}
    assert [LanguageModel(model=models, language=code).model_name for code in ("en", "zh")] == ["a", "b"]


def test_only_new_inputs_reach_the_backbone_and_a_damaged_shard_is_redone(tmp_path, monkeypatch):
    seen, encode = [], TextBackbone.encode_outputs
    monkeypatch.setattr(
        TextBackbone,
        "encode_outputs",
        lambda self, texts, hardware: seen.extend(texts) or encode(self, texts, hardware),
    )
    view = Tokens(model=SMALL_TEXT_MODEL).fit(TEXTS)
    view.runner = CachedRunner(Executor(Compute(precision="float32"), tmp_path))
    first = view.transform(TEXTS)
    (shard,) = tmp_path.rglob("*.safetensors")
    second = view.transform(["new", *TEXTS[::-1], "new"])
    assert sorted(seen) == sorted([*map(str.strip, TEXTS), "new"])
    np.testing.assert_array_equal(second[5], first[0])
    shard.write_bytes(shard.read_bytes()[:-9] + b"123456789")
    np.testing.assert_array_equal(view.transform(TEXTS).values, first.values)
    assert len(seen) == 2 * len(TEXTS) + 1


def test_a_store_reads_only_the_shards_that_hold_a_wanted_input(tmp_path, monkeypatch):
    filled = shards.ShardStore(tmp_path, set())
    for number, key in enumerate(["ours", "theirs", "torn"]):
        filled.add([key], Ragged.of([np.full((2, 3), number)]), np.zeros(1, dtype=bool))
    torn = next(file for file in tmp_path.iterdir() if b"torn" in file.read_bytes())
    torn.write_bytes(torn.read_bytes().replace(b'{\\"keys', b'[\\"keys'))
    read, load = set(), shards.load_state
    monkeypatch.setattr(shards, "load_state", lambda path: read.add(path) or load(path))
    store = shards.ShardStore(tmp_path, {"ours", "torn"})
    assert store.read(["ours"])[0].values.tolist() == [[0] * 3] * 2
    assert len(read) == 1 and "torn" not in store and not torn.exists()


def test_a_model_that_cannot_be_loaded_whole_is_refused(tmp_path):
    LanguageModel(model=SMALL_TEXT_MODEL).fit(TEXTS).backbone.pack(tmp_path / "model")
    weights = load_file(file := tmp_path / "model/model.safetensors")
    save_file({name: value.clone() for name, value in weights.items() if "layer.5" not in name}, file)
    for model, message in ((tmp_path / "model", r"lack \d+ weights"), (tmp_path / "absent", "give its folder")):
        with pytest.raises(UserError, match=message):
            exact(LanguageModel(model=str(model))).fit(TEXTS).transform(TEXTS)


def test_regions_store_a_distinct_image_once(tmp_path):
    first, copy, other = (
        str(picture(tmp_path / f"{name}.png", seed)) for name, seed in zip("abc", (0, 0, 1), strict=True)
    )
    items = [[first], [], [other, copy, other]]
    view = exact(Regions(model=SMALL_IMAGE_MODEL, max_images=2)).fit(items)
    found = view.transform(items)
    assert found.regions.values.shape == (2 * 49, 512)
    assert [found.images[item].tolist() for item in range(3)] == [[0], [], [1, 0]]
    assert not view.transform([[]]).means().any()
    view.backbone.pack(tmp_path / "packed")
    packed = exact(Regions(model=str(tmp_path / "packed"), max_images=2)).fit(items)
    np.testing.assert_array_equal(packed.transform(items).regions.values, found.regions.values)


def test_running_out_of_gpu_memory_halves_the_batch():
    def run(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return list(batch)

    assert halving(run, range(9)) == list(range(9))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_a_gpu_gives_nearly_the_same_vectors():
    backbone = LanguageModel(model=SMALL_TEXT_MODEL).fit(TEXTS).backbone
    cpu, gpu = (backbone.encode(TEXTS, hardware)[0].values for hardware in (Hardware(), Hardware("cuda", "bfloat16")))
    assert torch.cosine_similarity(torch.tensor(cpu), torch.tensor(gpu)).min() > 0.995


def test_shapes_ignore_the_words_and_a_new_shape_stays_in_scale():
    cleaned = ["some words " * (40 + item % 3) for item in range(30)]
    view = Ngrams(unit="shape").fit([*cleaned, "Won 25%!", "Lost 3%!"])
    assert not (view.transform(["Won 25%!"]) != view.transform(["Été 7%!"])).nnz and "Aa 0%" in view.words_
    scaler = Scaler().fit(view.fit(cleaned).transform(cleaned))
    assert abs(scaler.transform(view.transform(["short"]))).max() <= 10.001
