"""What the views of a frozen backbone share, and those of a language model."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any, Literal, Self

import numpy as np
from pydantic import PositiveInt

from pipeline.errors import UserError
from pipeline.views.backbone import Backbone, Runner, local_path, revision_of
from pipeline.views.cleaning import clean, vocabulary
from pipeline.views.layers import splittable_depth
from pipeline.views.model_settings import ModelSettings, model_settings
from pipeline.views.runners import DirectRunner
from pipeline.views.text_backbone import TextBackbone
from pipeline.views.view import View
from pipeline.views.words import FIRST_RULES, WORD

# Whether a backbone can read a text is judged from this many of its words.
SAMPLED_WORDS = 8


def single_spaced(text: str) -> str:
    """With one space between words, and one break between lines."""
    return "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))


def alphabet_of(texts: Sequence[str]) -> str:
    return "".join(sorted({character for text in texts for character in set(text.lower())}))


def familiar_words(texts: Sequence[str], alphabet: str | None) -> list[str]:
    """A few words of each text that are written as the training texts were. A backbone takes any script, but what
    reads its output has learned nothing about the others. Detectors of format 1 kept no alphabet.
    """
    letters = set(alphabet or "")

    def sample(text: str) -> str:
        words = (found[0] for found in WORD.finditer(text.lower()) if alphabet is None or found[0][0] in letters)
        return " ".join(islice(words, SAMPLED_WORDS))

    return list(map(sample, texts))


@dataclass(kw_only=True, eq=False, repr=False)
class Pretrained(View):
    """Fitting pins the revision. `model` may give one model for each language, with `other` for the rest."""

    model: str | dict[str, str] = field()

    def __post_init__(self) -> None:
        self.runner: Runner = DirectRunner()
        self.packed: str | None = None
        self.last_cut = np.zeros(0, dtype=bool)
        self.alphabet_: str | None = None

    @property
    def model_name(self) -> str:
        name = self.model if isinstance(self.model, str) else self.model.get(self.language) or self.model.get("other")
        if not name:
            raise UserError(f"The models {self.model} have none for {self.language!r}. Add one, or one for `other`.")
        # In full, so that a detector finds it from any folder.
        return str(path.resolve()) if (path := local_path(name)) else name

    def fit(self, inputs: Sequence[Any], labels: object = None) -> Self:
        self.model_, self.revision_ = self.model_name, revision_of(self.model_name)
        return self

    @property
    def backbone(self) -> Backbone:
        raise NotImplementedError

    def share_pass(self, views: Iterable[View]) -> None:
        """From now on its pass also gives what those views need of the same network, where that costs nothing."""

    def cut_short(self, inputs: Sequence[Any]) -> np.ndarray:
        return self.last_cut

    def facts(self) -> dict[str, Any]:
        return {"model": self.model_, "revision": self.revision_, "items_cut": int(self.last_cut.sum())}


@dataclass(kw_only=True, eq=False, repr=False)
class TextModel(Pretrained):
    """A setting that is None follows the model's own files. Fitting notes what they say."""

    max_tokens: PositiveInt | None = None
    prompt: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        # Detectors of format 1 read the last layer, with no prompt.
        self.model_settings_ = asdict(ModelSettings(pooled_layers=1))

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        super().fit(inputs)
        self.alphabet_ = alphabet_of(inputs)
        self.model_settings_ = asdict(model_settings(self.model_, self.revision_))
        return self

    @property
    def backbone(self) -> TextBackbone:
        max_tokens = self.max_tokens or self.model_settings_["max_tokens"]
        prompt = self.model_settings_["prompt"] if self.prompt is None else self.prompt
        return TextBackbone(self.model_, self.revision_, self.packed, max_tokens=max_tokens, prompt=prompt)

    def _spaced(self, text: str) -> str:
        """RoBERTa and its kin make a token of every further space, which would then sway a verdict."""
        return text if self.word_rules == FIRST_RULES else single_spaced(text)

    def transform(self, inputs: Sequence[str]) -> Any:
        rows, self.last_cut = self.runner(self.backbone, list(map(self._spaced, inputs)))
        return rows

    def understood(self, texts: Sequence[str], features: Any) -> np.ndarray:
        return self.backbone.knows(familiar_words(texts, self.alphabet_))


@dataclass(kw_only=True, eq=False, repr=False)
class Tokens(TextModel):
    """Every token's hidden state after `layer`, in float16. No layer above it is run.

    Layers count from 1. None is the last, and -2 leaves two above. Fitting puts the number in `layer_`.
    """

    layer: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.layer_: int | None = None

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        super().fit(inputs)
        if self.layer:
            depth = splittable_depth(self.model_, self.revision_)
            if abs(self.layer) >= depth:
                raise UserError(
                    f"{self.model_!r} has {depth} layers, and one must stay frozen. Lower mvir.tuned_layers."
                )
            self.layer_ = self.layer % depth
        return self

    @property
    def backbone(self) -> TextBackbone:
        return super().backbone.tokens_at(self.layer_)

    def pieces(self, text: str) -> list[str]:
        """The piece of the text behind each of its rows."""
        return self.backbone.tokens(self._spaced(text))


@dataclass(kw_only=True, eq=False, repr=False)
class LanguageModel(TextModel):
    """One vector for each text: the pools of `layers` evenly spaced layers, side by side, ending at the last."""

    pooling: Literal["mean", "cls", "max", "lasttoken"] | None = None
    layers: PositiveInt | None = None
    cleaned: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.token_layers: tuple[int | None, ...] = ()

    def fit(self, inputs: Sequence[str], labels: object = None) -> Self:
        self.words_ = vocabulary(clean(inputs, self.language, self.word_rules)) if self.cleaned else []
        return super().fit(inputs)

    @property
    def backbone(self) -> TextBackbone:
        return replace(
            super().backbone,
            pooling=(self.pooling,) if self.pooling else tuple(self.model_settings_["pooling"]),
            pooled_layers=self.layers or self.model_settings_["pooled_layers"],
            pools_prompt=self.model_settings_["pools_prompt"],
            _token_layers=self.token_layers,
        )

    def share_pass(self, views: Iterable[View]) -> None:
        tokens = [view.backbone for view in views if isinstance(view, Tokens) and not self.cleaned]
        self.token_layers = tuple(other.layer for other in tokens if other == self.backbone.tokens_at(other.layer))

    def transform(self, inputs: Sequence[str]) -> np.ndarray:
        return np.array(super().transform(self._as_given(inputs)).values)

    def understood(self, texts: Sequence[str], features: Any) -> np.ndarray:
        return super().understood(self._as_given(texts), features)

    def _as_given(self, texts: Sequence[str]) -> Sequence[str]:
        """What the backbone receives."""
        if not self.cleaned:
            return texts
        known = set(self.words_)
        return [" ".join(filter(known.__contains__, words)) for words in clean(texts, self.language, self.word_rules)]
