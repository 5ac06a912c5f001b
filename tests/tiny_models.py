"""Real architectures, small and untrained."""

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from workspaces import FILLER

SHAPE = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "max_position_embeddings": 32}
SHAPES = {
    "distilbert": SHAPE | {"hidden_dim": 32},
    "modernbert": SHAPE | {"intermediate_size": 32, "local_attention": 4, "cls_token_id": 0, "sep_token_id": 2},
    "xlnet": {"d_model": 16, "n_layer": 4, "n_head": 2, "d_inner": 32},
}


def tiny_text_model(folder, kind="roberta"):
    """Four layers, and a token for each word of `posts`."""
    vocabulary = {word: place for place, word in enumerate(["<s>", "<pad>", "</s>", "?", "hoax", "audit", *FILLER])}
    words = Tokenizer(models.WordLevel(vocabulary, "?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    words.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "?"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(folder)
    shape = SHAPES.get(kind, SHAPE | {"intermediate_size": 32})
    ids = {"vocab_size": len(vocabulary), "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    torch.manual_seed(0)
    settings = transformers.AutoConfig.for_model(kind, initializer_range=0.2, **shape, **ids)
    transformers.AutoModel.from_config(settings).save_pretrained(folder)
    return str(folder)
