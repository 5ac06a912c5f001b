"""Language-model views, against SentenceTransformer.encode at the same precision and with the same allocator."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from sentence_transformers import SentenceTransformer

from benchmarks.peak import operations, share_of_peak
from benchmarks.timing import Row, compared, timed
from pipeline.device import detect
from pipeline.store.memory import reusing_memory
from pipeline.views.batching import BATCH_TOKENS
from pipeline.views.pretrained import LanguageModel

MODEL, MAX_TOKENS = "FacebookAI/roberta-base", 256


def run(texts: list[str]) -> Iterator[Row]:
    """`texts` are short. Long ones are made by joining them."""
    view, hardware = LanguageModel(model=MODEL, max_tokens=MAX_TOKENS).fit(texts), detect()
    peer = SentenceTransformer(MODEL, model_kwargs={"dtype": getattr(torch, hardware.precision)})
    peer.max_seq_length = MAX_TOKENS
    view.transform(texts[:4]), peer.encode(texts[:4])
    long = [" ".join(texts[start : start + 6 + start % 11]) for start in range(0, 64 * 20, 20)]
    for title, sample in (("short", texts[:1000]), ("long", long)):
        tokens = np.mean([min(len(ids), MAX_TOKENS) for ids in peer.tokenizer(sample, verbose=False)["input_ids"]])
        batch = max(1, round(BATCH_TOKENS[hardware.kind] / tokens))
        with reusing_memory():
            seconds, ours = timed(partial(view.transform, sample))
            peer_seconds, theirs = timed(partial(peer.encode, sample, batch_size=batch))
        # The view may pool several layers. The last is the peer's.
        last = torch.tensor(ours[:, -theirs.shape[1] :])
        cosine = float(torch.cosine_similarity(last, torch.tensor(theirs)).min())
        share = share_of_peak(operations(partial(view.transform, sample)), seconds, hardware.precision)
        note = f"the peer's batches of {batch} hold as many tokens as ours; least cosine {cosine:.4f}; {share}"
        yield compared(f"RoBERTa on {len(sample):,} {title} texts", seconds, peer_seconds, 1, note, cosine >= 0.995)
