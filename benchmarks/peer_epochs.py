"""Times multiviewae's training step. It runs in the peer's environment: peer_epochs.py VIEWS.npz CASES_AS_JSON"""

import gc
import json
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import multiviewae
import numpy as np

# A first step that takes longer than this is not warm-up, and is used as it is.
LONG = 5


class TimedError(Exception):
    pass


def step_seconds(name: str, latent: int, batch: int, views: list[np.ndarray]) -> float:
    steps: list[float] = []

    def start(*_: Any) -> None:
        steps.append(time.perf_counter())

    def end(*_: Any) -> None:
        steps[-1] = time.perf_counter() - steps[-1]
        if len(steps) == 2 or steps[0] > LONG:
            raise TimedError

    gc.collect()
    model = getattr(multiviewae, name)(input_dim=[view.shape[1] for view in views], z_dim=latent)
    model.cfg.datamodule.is_validate = False
    model.on_train_batch_start, model.on_train_batch_end = start, end
    with suppress(TimedError):
        model.fit(*views, max_epochs=1, batch_size=batch)
    return min(steps)


if __name__ == "__main__":
    arrays = list(np.load(sys.argv[1]).values())
    seconds = [step_seconds(name, latent, batch, arrays) for name, latent, batch in json.loads(sys.argv[2])]
    Path("seconds.json").write_text(json.dumps(seconds))
