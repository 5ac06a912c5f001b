"""A plain full fine-tune with transformers, of the model that `tuning` names, on a workspace's prepared dataset."""

import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from sklearn.metrics import f1_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer, get_linear_schedule_with_warmup

from pipeline import config
from pipeline.device import detect
from pipeline.items.dataset import Dataset
from pipeline.views.kinds import make_view
from pipeline.views.pretrained import LanguageModel

EPOCHS, BATCH_SIZE, LEARNING_RATE, WARM_UP = 3, 32, 3e-5, 0.1
# Batches are cut from runs of this many, each sorted by length, as transformers' LengthGroupedSampler does.
BATCHES_A_RUN = 50


def main(name: str, folder: Path) -> None:
    """Writes the model of the epoch that validation prefers, and its predictions for the test split."""
    params, dataset = config.load(), Dataset.load(name)
    view = make_view(params.tuning.view, params.view_settings[params.tuning.view], dataset.source.language)
    assert isinstance(view, LanguageModel)
    hardware, target = detect(params.compute.device, params.compute.precision), next(iter(dataset.targets))
    torch.manual_seed(params.seeds[0])
    random = np.random.default_rng(params.seeds[0])
    tokeniser = AutoTokenizer.from_pretrained(view.model_name)
    model = AutoModelForSequenceClassification.from_pretrained(view.model_name, num_labels=len(dataset.targets[target]))
    model.to(hardware.device)
    max_tokens = view.fit([]).backbone.max_tokens
    ids = tokeniser(dataset.items["text"].to_list(), truncation=True, max_length=max_tokens)["input_ids"]
    labels, lengths = dataset.labels(target), np.array([len(found) for found in ids])

    def batches(rows: np.ndarray) -> list[np.ndarray]:
        return np.split(rows[np.argsort(lengths[rows], kind="stable")], range(BATCH_SIZE, len(rows), BATCH_SIZE))

    def logits(rows: np.ndarray) -> torch.Tensor:
        batch = tokeniser.pad({"input_ids": [ids[row] for row in rows]}, return_tensors="pt").to(hardware.device)
        with hardware.autocast():
            return model(**batch).logits.float()

    @torch.no_grad()
    def predict(rows: np.ndarray) -> np.ndarray:
        model.eval()
        predicted = np.empty_like(labels)
        # One context, so that the weights are cast once.
        with hardware.autocast():
            for batch in batches(rows):
                predicted[batch] = logits(batch).argmax(dim=1).cpu().numpy()
        return predicted[rows]

    train, valid, run = dataset.rows["train"], dataset.rows["valid"], BATCH_SIZE * BATCHES_A_RUN
    steps = EPOCHS * -(-len(train) // BATCH_SIZE)
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    schedule = get_linear_schedule_with_warmup(optimiser, int(WARM_UP * steps), steps)
    best_score, best_weights = -1.0, None
    for epoch in range(1, EPOCHS + 1):
        model.train()
        runs = np.split(random.permutation(train), range(run, len(train), run))
        cut = [batch for rows in runs for batch in batches(rows)]
        for batch in (cut[place] for place in random.permutation(len(cut))):
            wanted = torch.tensor(labels[batch], device=hardware.device)
            torch.nn.functional.cross_entropy(logits(batch), wanted).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimiser.step()
            schedule.step()
            optimiser.zero_grad()
        score = f1_score(labels[valid], predict(valid), average="macro")
        print(f"Epoch {epoch}: macro-F1 {score:.4f} on validation", flush=True)
        if score > best_score:
            best_score, best_weights = score, deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    model.save_pretrained(folder)
    np.save(folder / "test.npy", predict(dataset.rows["test"]))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
