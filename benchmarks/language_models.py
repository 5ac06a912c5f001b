"""Language-model views, against SentenceTransformer.encode with its defaults."""

from collections.abc import Iterator
from functools import partial

import torch
from sentence_transformers import SentenceTransformer

from benchmarks.peak import operations, share_of_peak
from benchmarks.timing import Row, compared, timed
from pipeline.device import detect
from pipeline.store.memory import reusing_memory
from pipeline.views.pretrained import LanguageModel

MODEL, MAX_TOKENS = "FacebookAI/roberta-base", 256


def run(texts: list[str]) -> Iterator[Row]:
    """`texts` are short. Long ones are made by joining them."""
    view, peer = LanguageModel(model=MODEL, max_tokens=MAX_TOKENS).fit(texts), SentenceTransformer(MODEL)
    peer.max_seq_length = MAX_TOKENS
    view.transform(texts[:4]), peer.encode(texts[:4])
    long = [" ".join(texts[start : start + 6 + start % 11]) for start in range(0, 64 * 20, 20)]
    for title, own in (("short", texts[:1000]), ("long", long)):
        with reusing_memory():
            seconds, ours = timed(partial(view.transform, own))
        peer_seconds, theirs = timed(partial(peer.encode, own))
        cosine = float(torch.cosine_similarity(torch.tensor(ours), torch.tensor(theirs)).min())
        target = 2 if detect().precision == "bfloat16" else 1
        work = f"RoBERTa on {len(own):,} {title} texts"
        share = share_of_peak(operations(partial(view.transform, own)), seconds, detect().precision)
        yield compared(work, seconds, peer_seconds, target, f"least cosine {cosine:.4f}; {share}", cosine >= 0.995)
