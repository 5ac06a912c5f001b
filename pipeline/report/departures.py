"""How a run differs from the papers and their authors' programs. Only what is in effect is listed."""

from dataclasses import dataclass
from functools import cached_property, reduce

from pipeline import layout
from pipeline.config import Params
from pipeline.report.analysis import MVIR_STAGES, Analysis
from pipeline.report.document import Block, Bullets, Table
from pipeline.report.formatting import backbones, listed
from pipeline.report.published import AUTOENCODER_SETTINGS, MVIR_SETTINGS, MVIR_TEXT, SUBSET_SETTINGS
from pipeline.store.features import FITTED
from pipeline.store.manifests import load_manifest
from pipeline.store.state import load_state

ADVERSARIAL, WARMED_UP = {"jointAAE", "wAAE"}, {"mVAE", "me_mVAE"}
WORD_VECTORS = ("word2vec", "glove", "fasttext")
# Each sentence, and whether it holds.
Departures = dict[str, object]


def _holding(departures: Departures) -> Bullets:
    return Bullets([sentence for sentence, holds in departures.items() if holds])


def _shown(value: object) -> str:
    return (", ".join(map(str, value)) or "none") if isinstance(value, list) else str(value)


def _differs(ours: object, theirs: object) -> bool:
    return set(ours) != set(theirs) if isinstance(ours, list) and isinstance(theirs, list) else ours != theirs


def _values(params: Params, published: dict[str, object]) -> dict[str, tuple[object, object]]:
    return {name: (reduce(getattr, name.split("."), params), value) for name, value in published.items()}


def _settings(name: str, values: dict[str, tuple[object, object]]) -> Table:
    rows = [[setting, *map(_shown, pair)] for setting, pair in values.items() if _differs(*pair)]
    return Table(name, "Settings that differ", ["Parameter", "Here", "The authors'"], rows, word_columns=3)


@dataclass
class AutoencoderStudies:
    analysis: Analysis

    @property
    def params(self) -> Params:
        return self.analysis.params

    def ran(self, stage: str) -> bool:
        return not self.analysis.results[stage].table.is_empty()

    @cached_property
    def models(self) -> set[str]:
        in_grid = self.params.autoencoders if self.ran("grid") else []
        return {*in_grid, *([self.params.subsets.autoencoder] if self.ran("subsets") else [])}

    def views(self) -> Departures:
        """From the fitted views, which hold their defaults too, and what they learned."""
        tf_idf, capped, learned_vectors, natural, layered, cut = [], [], [], [], [], []
        for name in self.params.text_views:
            folder = layout.view_folder(self.analysis.dataset.name, name)
            view = load_state(folder / FITTED)
            settings, learned = view["settings"], view["learned"]
            if settings.get("weighting") == "tfidf":
                tf_idf.append(name)
            if "max_words" in settings and len(learned["words_"]) == settings["max_words"]:
                capped.append(f"{settings['max_words']:,} in {name}")
            if view["kind"] in WORD_VECTORS and not settings["pretrained"]:
                learned_vectors.append(name)
            if view["kind"] == "language_model":
                natural += [] if settings["cleaned"] else [name]
                layers = settings["layers"] or learned["model_settings_"]["pooled_layers"]
                layered += [f"{layers} in {name}"] if layers > 1 else []
                items_cut = load_manifest(folder)["items_cut"]
                cut += [f"{items_cut:,} in {name}"] if items_cut else []
        return {
            "Words are counted in the training split, not the whole corpus, to drop those seen only once.": True,
            f"TF-IDF is sublinear: a word's count n weighs 1 + log n ({listed(tf_idf)}).": tf_idf,
            f"Only the commonest words are kept: {listed(capped)}. The paper states no cap.": capped,
            f"Word vectors are learned from the training split ({listed(learned_vectors)}). The paper does not say "
            "whether it used pretrained ones.": learned_vectors,
            f"Language models read natural text, not cleaned text ({listed(natural)}).": natural,
            f"Language models pool several layers, not the last alone: {listed(layered)}.": layered,
            f"Texts longer than max_tokens were cut: {listed(cut)}.": cut,
            "Each view is scaled to a total variance of 1, not each column from 0 to 1.": (
                self.params.scaling == "balanced"
            ),
        }

    def training(self) -> Departures:
        training, models = self.params.training, self.models
        on_axes, variational = training.start != "random", models - ADVERSARIAL
        subsets = 2 ** len(self.params.views_of(self.analysis.dataset.name)) - 1
        return {
            "The autoencoders start at the principal axes, not at random.": models and training.start == "spectral",
            "The autoencoders' random start and their learning rate are scaled to the data.": (
                models and training.start == "random_axes"
            ),
            "Batches are drawn once, and each epoch only reorders them.": models and on_axes,
            "The KL term has its full weight from the first step, with no warm-up.": models & WARMED_UP and on_axes,
            "The variational models' encoders and variances have other learning rates than their decoders.": (
                variational and on_axes
            ),
            "Training stops when the validation objective stalls, and keeps its best epoch, not its last.": (
                models and training.patience
            ),
            f"A decoder's variance has a floor: {training.variance_floor:g} of its view's mean variance.": (
                variational and training.variance_floor
            ),
            "Latent units are weighted by how much of the views they explain.": (
                models and training.weigh_latent and not training.hidden
            ),
            "The adversarial models take one step on the sum of their losses. The authors' take one for each.": (
                models & ADVERSARIAL
            ),
            "The variational models decode one sample for all the views. The authors' draw one for each.": variational,
            "wAAE's critic is unbounded. The authors' ends in a sigmoid.": "wAAE" in models,
            "mVAE's loss is the ELBO. The authors' divides it by the number of views plus one.": "mVAE" in models,
            "me_mVAE weighs its ELBOs equally, and keeps the prior in a single view's posterior. The authors' does "
            "neither.": "me_mVAE" in models,
            "MoPoEVAE predicts with all the views. The authors' picks a subset by the item's place in the batch.": (
                "MoPoEVAE" in models
            ),
            f"MoPoEVAE mixes {training.max_subsets} of the {subsets} subsets of the views.": (
                "MoPoEVAE" in models and training.max_subsets < subsets
            ),
        }

    def protocol(self) -> Departures:
        params, dataset = self.params, self.analysis.dataset
        views = len(params.views_of(dataset.name))
        subsets, possible = params.subsets, 2**views - views - 1
        searched = self.ran("subsets") and subsets.search == "greedy"
        return {
            "Every choice is made on a validation split. The authors choose on their test set.": True,
            "The split keeps the copies and retellings of a story together.": dataset.facts["split"] == "generated",
            "The Reuters dateline is removed.": dataset.source.reader == "isot" and not params.keep_dateline,
            "The classifiers are sized to the data, not set as the authors set them.": params.grid.recipe == "sized",
            "A classifier counts a story's identical rows once, and holds out whole stories.": True,
            "The subset study trains on each view's leading principal components, not on the whole view.": (
                self.ran("subsets") and subsets.autoencoder in ADVERSARIAL and params.training.start == "spectral"
            ),
            "The subsets are searched greedily. The paper tries them all.": searched,
            f"The subset study tries {subsets.limit} of the {possible} subsets.": (
                self.ran("subsets") and not searched and subsets.limit < possible
            ),
        }

    def settings(self) -> Table:
        unused = {
            "training.kl_warmup": not self.models & WARMED_UP or self.params.training.start != "random",
            "training.source_view": "DVCCA" not in self.models,
            "training.alpha": "mvtCAE" not in self.models,
        }
        published = AUTOENCODER_SETTINGS | (SUBSET_SETTINGS if self.ran("subsets") else {})
        in_use = {name: value for name, value in published.items() if not unused.get(name)}
        return _settings("autoencoder_settings", _values(self.params, in_use))


def from_autoencoder_paper(analysis: Analysis) -> list[Block]:
    studies = AutoencoderStudies(analysis)
    if not any(map(studies.ran, ("grid", "subsets", "single_views"))):
        return []
    return [_holding(studies.protocol() | studies.views() | studies.training()), studies.settings()]


def from_mvir_paper(analysis: Analysis) -> list[Block]:
    tuned = {
        stage: table["tuned_layers"][0]
        for stage in MVIR_STAGES
        if not (table := analysis.results[stage].table).is_empty()
    }
    if "mvir" not in tuned:
        return []
    dataset, mvir = analysis.dataset, analysis.params.mvir
    in_studies = min(tuned.values())
    departures: Departures = {
        "Every choice is made on a validation split. The authors report their best epoch on the test set.": True,
        f"MViR trains with {backbones(tuned['mvir'])}. The authors fine-tune both backbones whole.": True,
        f"Its ablations and sweeps have {backbones(in_studies)}.": in_studies != tuned["mvir"],
        "A term in the loss pushes the views apart, so that they share out the image.": mvir.diversity,
        "The weights kept are a running average over the steps.": True,
        "The starting weights are set so that the views differ, and the fusion layers add nothing yet.": True,
        "Training stops when the validation loss stalls.": mvir.patience,
        "The backbones' channels are centred and scaled.": mvir.standardise,
        "MViR corrects the probe's answer, and does not start from nothing.": mvir.residual,
        "Padding is masked, and the deciding view is picked for each item, not for a whole batch.": True,
        "The softmax of Eq. 3 runs over the regions, and the residual of Eq. 6 adds the queries: as printed, their "
        "shapes do not fit.": True,
        "No class is fake, so the views' probabilities are averaged, where Eq. 11 takes their maximum.": (
            analysis.fake is None
        ),
        "A learned placeholder stands for a missing image.": not dataset.has_image.all(),
        "An item's several images are read together.": (
            analysis.params.regions.max_images > 1 and (dataset.items["images"].list.len() > 1).any()
        ),
    }
    values = _values(analysis.params, MVIR_SETTINGS)
    tokens = load_state(layout.FEATURES / dataset.name / "tokens" / FITTED)
    if text := MVIR_TEXT.get(dataset.source.language):
        values["tokens.model"] = (tokens["learned"]["model_"], text.model)
        values["tokens.max_tokens"] = (tokens["settings"].get("max_tokens") or "the model's", text.max_tokens)
    return [_holding(departures), _settings("mvir_settings", values)]
