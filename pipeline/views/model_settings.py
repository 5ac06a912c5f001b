"""How a sentence-transformers model was trained to be used, as its own files say."""

import json
from dataclasses import dataclass

from pipeline.views.backbone import unloadable
from pipeline.views.hub import model_path


@dataclass(frozen=True)
class ModelSettings:
    """The defaults are for a model that has no such files."""

    max_tokens: int = 256
    prompt: str = ""
    pooling: tuple[str, ...] = ("mean",)
    pools_prompt: bool = True
    # A model that was trained to predict words gives its last layer over to that, so earlier ones add much.
    pooled_layers: int = 4


def model_settings(model: str, revision: str) -> ModelSettings:
    folder = model_path(model, revision, weights=False)

    def read(name: str) -> dict:
        return json.loads((folder / name).read_bytes()) if (folder / name).is_file() else {}

    try:
        poolings = [folder / module["path"] for module in read("modules.json") if module["type"].endswith(".Pooling")]
        if not (poolings and poolings[0].is_dir()):
            return ModelSettings()
        from sentence_transformers.sentence_transformer.modules import Pooling

        pooling, general = Pooling.load(str(poolings[0])), read("config_sentence_transformers.json")
        length = read("sentence_bert_config.json").get("max_seq_length")
        return ModelSettings(
            max_tokens=int(length or read("tokenizer_config.json").get("model_max_length") or ModelSettings.max_tokens),
            prompt=(general.get("prompts") or {}).get(general.get("default_prompt_name")) or "",
            pooling=(pooling.pooling_mode,) if isinstance(pooling.pooling_mode, str) else pooling.pooling_mode,
            pools_prompt=pooling.include_prompt,
            pooled_layers=1,
        )
    except (ValueError, KeyError, TypeError) as error:
        raise unloadable(model, f"its sentence-transformers files are damaged: {error}") from None
