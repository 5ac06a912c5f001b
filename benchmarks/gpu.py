"""Runs and times everything that uses a GPU, with no data and no download: python -m benchmarks.gpu

Each backbone's output is also compared with the CPU's in float32. A part that fails does not stop the others.
"""

import sys
import tempfile
import time
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks import autoencoders, mvir
from benchmarks.timing import timed
from benchmarks.untrained import Untrained, photos, texts
from pipeline import config
from pipeline.autoencoders.table import AUTOENCODERS
from pipeline.detector.self_check import LEAST_COSINE
from pipeline.detector.tops import Top
from pipeline.device import Hardware, choose
from pipeline.mvir.model import MViR
from pipeline.mvir.posts import Posts
from pipeline.tuning.batches import TokenRows
from pipeline.tuning.learner import TunedLayers
from pipeline.views.backbone import Backbone
from pipeline.views.hub import load_network
from pipeline.views.image_backbone import ImageBackbone
from pipeline.views.pair_backbone import PairBackbone
from pipeline.views.pretrained import Tokens
from pipeline.views.pretrained_images import Regions
from pipeline.views.text_backbone import TextBackbone

PARAMS = Path(__file__).parents[1] / "params.yaml"
# How many inputs the CPU computes too.
COMPARED = 2
# Of a network's size in float32. It then has to be held in 16 bits, as Falcon-7B is on a card of 16 GB.
SCARCE_MEMORY = 0.75


@dataclass
class Trial:
    """Each public method is a part, and gives lines to print."""

    hardware: Hardware
    models: Untrained

    def _count(self, full: int) -> int:
        return 4 if self.models.small else full

    def _encoding(self, title: str, backbone: Backbone, inputs: Sequence[str | bytes], hardware: Hardware) -> str:
        backbone.encode(inputs[:COMPARED], hardware)
        seconds, (rows, _) = timed(lambda: backbone.encode(inputs, hardware))
        on_cpu = backbone.encode(inputs[:COMPARED], Hardware())[0].values
        ours, theirs = (torch.tensor(values).double().flatten() for values in (rows.values[: len(on_cpu)], on_cpu))
        cosine = float(torch.cosine_similarity(ours, theirs, dim=0))
        assert cosine >= LEAST_COSINE, f"{title} has a cosine of {cosine:.4f} with the CPU's output"
        return f"{title}: {len(inputs) / seconds:,.1f} a second; cosine {cosine:.4f} with the CPU"

    def _pooled(self, name: str) -> TextBackbone:
        return TextBackbone(self.models.text(name), "", max_tokens=256, pooling=("mean",), pooled_layers=4)

    def mvir(self) -> Iterator[str]:
        for row in mvir.run(mvir.BATCH if self.models.small else mvir.ITEMS):
            yield f"{row.work}: {row.ratio:.1f} times stock modules, for a target of {row.target}; {row.note}"

    def text(self) -> Iterator[str]:
        for name in ("RoBERTa", "SmolLM2"):
            yield self._encoding(f"{name}, texts", self._pooled(name), texts(self._count(4000)), self.hardware)

    def images(self) -> Iterator[str]:
        files, pairs = photos(self._count(512)), PairBackbone(self.models.siglip(), "")
        for name, model in (("ResNet-50", self.models.resnet()), ("VGG-19", self.models.vgg())):
            yield self._encoding(f"{name}, images", ImageBackbone(model, ""), files, self.hardware)
        yield self._encoding("SigLIP, images", pairs, files, self.hardware)
        yield self._encoding("SigLIP, captions", pairs, texts(self._count(2000)), self.hardware)

    def tuning(self) -> Iterator[str]:
        settings, rows = config.load(PARAMS).tuning, np.arange(self._count(4000))
        below = self._pooled("RoBERTa").tokens_at(4)
        features = TokenRows(below.encode(texts(len(rows)), self.hardware)[0], rows)
        recipe = settings.model_dump(include={"batch_size", "learning_rate"})
        learner = TunedLayers(**recipe, layers=4, epochs=1, classes=2, seed=0, backbone=below, hardware=self.hardware)
        seconds = timed(lambda: learner.fit(features, rows % 2, rows))[0]
        learner.log_probabilities(features[rows[:COMPARED]], 2)
        yield f"Tuning four layers of RoBERTa: {seconds:.2f} s an epoch of {len(rows):,} texts"

    def tuned_mvir(self) -> Iterator[str]:
        params, rows = config.load(PARAMS), np.arange(self._count(512))
        tokens, regions = (
            Tokens(model=self.models.text("RoBERTa"), layer=-2),
            Regions(model=self.models.resnet(), layers_above=1),
        )
        written, pictured = texts(len(rows)), [[file] for file in photos(len(rows))]
        features = tokens.fit(written).transform(written), regions.fit(pictured).transform(pictured)
        posts = Posts(*features, Top.above(tokens), Top.above(regions))
        recipe = params.mvir.model_dump(include=set(MViR.__dataclass_fields__) - {"epochs"})
        model = MViR(**recipe, epochs=1, classes=2, deciding_class=0, views=params.views)
        seconds = timed(lambda: model.fit(posts, rows, rows % 2, hardware=self.hardware))[0]
        assert np.isfinite(model.log_probabilities(posts, rows[:COMPARED], None, self.hardware.device)).all()
        yield f"MViR with its backbones' tops tuned: {seconds:.2f} s an epoch of {len(rows):,} posts"

    def autoencoders(self) -> Iterator[str]:
        batch = self._count(autoencoders.BATCH)
        views = autoencoders.like_liar(4 * batch)
        for latent in [4] if self.models.small else autoencoders.TARGETS:
            for name in AUTOENCODERS:
                seconds, share = autoencoders.our_step(name, latent, batch, views)
                yield f"{name}-{latent}: {1000 * seconds:.1f} ms a step of {batch:,}" + (f"; {share}" if share else "")

    def falcon(self) -> Iterator[str]:
        backbone, inputs = self._pooled("Falcon"), texts(self._count(512))
        yield self._encoding("Four of Falcon-7B's 32 layers, texts", backbone, inputs, self.hardware)
        if self.hardware.kind == "cuda":
            in_float32 = 4 * backbone.network(Hardware()).num_parameters()
            load_network.cache_clear()
            spare = self.hardware.free_memory() - int(SCARCE_MEMORY * in_float32)
            ballast = torch.empty(spare, dtype=torch.uint8, device=self.hardware.device)
            widened = replace(self.hardware, precision="float32")
            yield self._encoding("The same, in 16 bits on a full card, posts", backbone, inputs[::2], widened)
            del ballast


# The one with a target comes first, in case the time runs out.
PARTS: dict[str, Callable[[Trial], Iterator[str]]] = {
    name: part for name, part in vars(Trial).items() if callable(part) and not name.startswith("_")
}


def main(words: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--small", action="store_true", help="tiny models and four items, to try the command on a CPU")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"{', '.join(sorted(unknown))}: the parts are {', '.join(PARTS)}")
    (hardware, choice), start, failed = choose(), time.monotonic(), []
    if hardware.kind == "cpu" and not arguments.small:
        parser.error(f"this would take hours on {choice}. Add --small to try it here")
    print(f"On {choice}; torch {torch.__version__}.", flush=True)
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(hardware, Untrained(Path(folder), arguments.small))
        for name in arguments.parts or PARTS:
            torch.manual_seed(0)
            try:
                for line in PARTS[name](trial):
                    print(f"{time.monotonic() - start:5.0f} s  {line}", flush=True)
            except Exception:
                traceback.print_exc()
                failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
