"""The default models' architectures with random weights, and inputs for them, so that timing needs no download."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from timm.models._hub import save_for_hf
from tokenizers import Tokenizer, models, pre_tokenizers
from torchvision.models import vgg19

WORDS = [f"w{number}" for number in range(1000)]
TEXT_MODELS = {
    "RoBERTa": ("roberta", {"max_position_embeddings": 514}),
    "SmolLM2": (
        "llama",
        {
            "hidden_size": 576,
            "intermediate_size": 1536,
            "num_hidden_layers": 30,
            "num_attention_heads": 9,
            "num_key_value_heads": 3,
        },
    ),
    # Four of its 32 layers, which are all alike.
    "Falcon": ("falcon", {"num_hidden_layers": 4}),
}
SMALL = {"hidden_size": 36, "intermediate_size": 36, "num_hidden_layers": 8, "num_attention_heads": 3}


@dataclass
class Untrained:
    """Writes each model below `folder` when it is first asked for, and gives its path."""

    folder: Path
    small: bool

    def text(self, name: str) -> str:
        family, shape = TEXT_MODELS[name]
        shape = shape | {"vocab_size": len(WORDS)} | (SMALL if self.small else {})
        return self._saved(name, transformers.AutoConfig.for_model(family, **shape))

    def siglip(self) -> str:
        shape = SMALL if self.small else {}
        text = shape | {"vocab_size": len(WORDS), "bos_token_id": 0, "eos_token_id": 0}
        path = self._saved("SigLIP", transformers.SiglipConfig(text_config=text, vision_config=shape))
        transformers.SiglipImageProcessor().save_pretrained(path)
        return path

    def resnet(self) -> str:
        if not (path := self.folder / "ResNet").exists():
            path.mkdir()
            save_for_hf(timm.create_model("test_resnet" if self.small else "resnet50"), path, safe_serialization=True)
        return str(path)

    def vgg(self) -> str:
        with torch.device("meta"):
            features = vgg19().features
        for layer in features.to_empty(device="cpu"):
            if isinstance(layer, torch.nn.Conv2d):
                torch.nn.init.kaiming_uniform_(layer.weight)
                torch.nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        torch.save(features.state_dict(prefix="features."), path := self.folder / "vgg19.pth")
        return str(path)

    def _saved(self, name: str, config: transformers.PretrainedConfig) -> str:
        if not (path := self.folder / name).exists():
            words = Tokenizer(models.WordLevel({word: place for place, word in enumerate(WORDS)}, WORDS[0]))
            words.pre_tokenizer = pre_tokenizers.Whitespace()
            transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token=WORDS[0]).save_pretrained(path)
            transformers.AutoModel.from_config(config).bfloat16().save_pretrained(path)
        return str(path)


def texts(count: int) -> list[str]:
    """Half are as short as posts, and the rest go up to the usual limit of 256 tokens."""
    random = np.random.default_rng(0)
    return [" ".join(random.choice(WORDS, random.integers(8, 257 if item % 2 else 40))) for item in range(count)]


def photos(count: int) -> list[bytes]:
    """JPEG files of 640 by 480 pixels."""
    random, files = np.random.default_rng(0), [io.BytesIO() for _ in range(count)]
    for file in files:
        Image.fromarray(random.integers(256, size=(24, 32, 3), dtype=np.uint8)).resize((640, 480)).save(file, "JPEG")
    return [file.getvalue() for file in files]
