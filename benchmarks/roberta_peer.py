"""A RoBERTa classifier in transformers. Its head is untrained, since its speed does not depend on its weights.

It has Veriview's precision, longest text and tokens in a batch. `python -m benchmarks.roberta_peer` serves it.
"""

from collections.abc import Iterator, Sequence

import torch
from fastapi import FastAPI
from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

from pipeline.cli.serve import listen, make_server
from pipeline.device import detect
from pipeline.serving.schema import Query
from pipeline.views.batching import BATCH_TOKENS
from pipeline.views.pretrained import LanguageModel

MODEL = "FacebookAI/roberta-base"
# A plain route either scores one request at a time, or each on a thread of its own.
ROUTES = ("/serial", "/threaded")


class RobertaPeer:
    def __init__(self) -> None:
        logging.set_verbosity_error()  # it would list the untrained weights
        logging.disable_progress_bar()
        self.hardware, self.tokeniser = detect(), AutoTokenizer.from_pretrained(MODEL)
        network = AutoModelForSequenceClassification.from_pretrained(
            MODEL, dtype=getattr(torch, self.hardware.precision)
        )
        self.network = network.to(self.hardware.device).eval()

    def _sorted_batches(self, lengths: list[int]) -> Iterator[list[int]]:
        waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
        while waiting:
            size = max(1, BATCH_TOKENS[self.hardware.kind] // lengths[waiting[-1]])
            yield waiting[-size:]
            del waiting[-size:]

    @torch.inference_mode()
    def predict(self, texts: Sequence[str]) -> list[float]:
        ids = self.tokeniser(list(texts), truncation=True, max_length=LanguageModel.max_tokens)["input_ids"]
        probabilities = torch.empty(len(texts))
        for batch in self._sorted_batches(list(map(len, ids))):
            padded = self.tokeniser.pad({"input_ids": [ids[item] for item in batch]}, return_tensors="pt")
            probabilities[batch] = self.network(**padded.to(self.hardware.device)).logits.float().softmax(1)[:, 1].cpu()
        return probabilities.tolist()


def main() -> None:
    app, peer = FastAPI(), RobertaPeer()

    @app.post("/threaded")
    def threaded(query: Query) -> dict[str, list[dict[str, float]]]:
        return {"items": [{"probability": found} for found in peer.predict([item.parts[0] for item in query.items])]}

    @app.post("/serial")
    async def serial(query: Query) -> dict[str, list[dict[str, float]]]:
        return threaded(query)

    with listen("127.0.0.1", 0) as listener:
        print(f"Serving RoBERTa at http://127.0.0.1:{listener.getsockname()[1]}, to this machine.", flush=True)
        make_server(app).run([listener])


if __name__ == "__main__":
    main()
