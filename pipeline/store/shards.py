"""Backbone output, kept by the hash of each input in append-only shards."""

import tempfile
from collections.abc import Sequence, Set
from pathlib import Path

import numpy as np

from pipeline.matrices import Ragged
from pipeline.store.claims import claim
from pipeline.store.fingerprint import fingerprint
from pipeline.store.state import DamagedError, load_state, peek, save_state


class ShardStore:
    """Only the shards that hold a `wanted` key are read, since many datasets may share the folder."""

    def __init__(self, folder: Path, wanted: Set[str]) -> None:
        self.folder = claim(folder)
        # An input's key gives its shard, its rows there, and whether it was cut short.
        self._places: dict[str, tuple[Path, slice, bool]] = {}
        for path in sorted(folder.glob("*.safetensors")):
            try:
                if not wanted.isdisjoint(peek(path, "keys")):
                    self._index(path, load_state(path))
            except DamagedError:
                path.unlink(missing_ok=True)

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def _index(self, path: Path, shard: dict) -> None:
        offsets = shard["offsets"].tolist()
        for row, key in enumerate(shard["keys"]):
            self._places.setdefault(key, (path, slice(offsets[row], offsets[row + 1]), bool(shard["cut"][row])))
        self._row = shard["values"][:0].copy()

    def add(self, keys: list[str], output: Ragged, cut: np.ndarray) -> None:
        path = self.folder / f"{fingerprint(keys)}.safetensors"
        shard = {"keys": keys, "values": output.values, "offsets": output.offsets, "cut": cut}
        save_state(path, shard)
        self._index(path, shard)

    def read(self, keys: Sequence[str]) -> tuple[Ragged, np.ndarray]:
        """The outputs in the order of `keys`, mapped from disk, and which inputs were cut."""
        places = [self._places[key] for key in keys]
        offsets = np.cumsum([0, *(rows.stop - rows.start for _, rows, _ in places)])
        with tempfile.TemporaryFile(dir=self.folder) as file:
            loaded = None
            for item in sorted(range(len(keys)), key=lambda item: places[item][0]):
                path, rows, _ = places[item]
                if path != loaded:
                    loaded, values = path, load_state(path)["values"]
                # Written, not mapped: a full disk is then an error, where a mapping would crash.
                file.seek(int(offsets[item]) * values[0].nbytes)
                file.write(values[rows].data)
            file.flush()
            gathered = np.memmap(file, self._row.dtype, "c", shape=(int(offsets[-1]), self._row.shape[1]))
        return Ragged(np.asarray(gathered), offsets), np.array([cut for _, _, cut in places])
