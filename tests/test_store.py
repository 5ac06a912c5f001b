import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from workspaces import CHECKOUT, posts, write_csv

from pipeline import config
from pipeline.config import Compute
from pipeline.executor import Executor
from pipeline.store import code
from pipeline.store import fingerprint as fingerprints
from pipeline.store.atomic import replacing
from pipeline.store.fingerprint import Shared, code_digest, fingerprint
from pipeline.store.state import DamagedError, load_state, save_state
from pipeline.store.units import Failure, Unit

CALLS = []


def halve(number):
    CALLS.append(number)
    if number % 2:
        raise ValueError(f"{number} is odd")
    return {"half": np.array([number // 2])}


leaves = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.text()
    | arrays(st.sampled_from(["f2", "f4", "i8", "?"]), array_shapes(min_dims=0, min_side=0))
)


@given(
    st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("abc"), inner, max_size=3))
)
def test_a_state_comes_back_as_it_was(tmp_path_factory, state):
    save_state(path := tmp_path_factory.getbasetemp() / "state", state)
    np.testing.assert_equal(load_state(path), state)
    assert fingerprint(load_state(path)) == fingerprint(state)


def test_any_damaged_byte_is_noticed(tmp_path):
    save_state(path := tmp_path / "state", {"words": ["a"], "rows": sparse.eye(2, format="csr")})
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(DamagedError):
            load_state(path)


def test_different_inputs_have_different_fingerprints():
    zeros = np.zeros((2, 3), dtype=np.float32)
    values = [
        zeros,
        zeros.T,
        zeros.astype(np.int32),
        sparse.csr_matrix(zeros),
        1,
        1.0,
        "1",
        ["a", "b"],
        ["ab"],
        [["a"], "b"],
    ]
    assert len(set(map(fingerprint, values))) == len(values)


def test_units_are_kept_failures_are_not_and_damage_is_redone(tmp_path):
    executor = Executor(Compute(workers=1), tmp_path)
    units = [Unit(halve, {"number": Shared(number)}) for number in (2, 3, 4, 2)]
    CALLS.clear()
    first = list(executor.run(units, "", tolerant=True))
    assert first[1] == Failure("ValueError: 3 is odd") and [first[place]["half"][0] for place in (0, 2, 3)] == [1, 2, 1]
    executor.cache.path(units[2]).write_bytes(b"damaged")
    assert list(executor.run(units, "", tolerant=True))[2]["half"][0] == 2
    assert CALLS == [2, 3, 4, 3, 4]


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(OSError, match="full"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]


@pytest.fixture
def digest(tmp_path, monkeypatch):
    """Gives a class's digest in a copy of the code, after writing some files there."""
    shutil.copytree(CHECKOUT / "pipeline", tmp_path / "pipeline", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "ROOT", tmp_path)

    def digest(module, name, files=()):
        for file in files:
            (tmp_path / "pipeline" / file).write_text(files[file])
        code._read.cache_clear()
        return code_digest.__wrapped__(f"pipeline.{module}", name)

    yield digest
    code._read.cache_clear()


MODEL = '''"""A model."""
from pipeline import sizes
from pipeline.parts import scale

class Model:
    """Doubles."""

    def run(self, value: int) -> int:
        # Checked first.
        if value > sizes.MOST:
            raise ValueError(f"{value} is too large.")
        print("Running.")
        from pipeline.parts import shift
        return shift(scale(value))
'''
PARTS = """import numpy as np
FACTOR, TABLE = 2, {}
TABLE["shift"] = 5
def scale(value): return np.multiply(FACTOR, value)
def shift(value): return value + TABLE["shift"]
def unused(): return 0
"""


@pytest.mark.parametrize(
    ("file", "old", "new", "renamed"),
    [
        ("model.py", "A model.", "Our model.", False),
        ("model.py", "Doubles.", "Scales.", False),
        ("model.py", "Checked first", "Checked", False),
        ("model.py", "too large", "huge", False),
        ("model.py", "Running", "Working", False),
        ("model.py", "value: int", "value: float", False),
        ("model.py", "pipeline.parts import scale", "pipeline.moved import scale", False),
        ("parts.py", "return 0", "return 1", False),
        ("sizes.py", "OTHER = 3", "OTHER = 4", False),
        ("model.py", "value >", "value >=", True),
        ("model.py", "ValueError", "KeyError", True),
        ("model.py", "import scale", "import unused as scale", True),
        ("parts.py", "= 2,", "= 3,", True),
        ("parts.py", "= 5", "= 6", True),
        ("parts.py", "value +", "value -", True),
        ("parts.py", "numpy as", "torch as", True),
        ("sizes.py", "MOST = 9", "MOST = 8", True),
    ],
)
def test_a_name_follows_only_the_code_that_can_change_the_result(digest, file, old, new, renamed):
    files = {"model.py": MODEL, "parts.py": PARTS, "sizes.py": "MOST = 9\nOTHER = 3\n"}
    before = digest("model", "Model", files)
    files[file] = files[file].replace(old, new)
    if "moved" in new:
        files |= {"moved.py": PARTS, "parts.py": "", "model.py": MODEL.replace("parts", "moved")}
    assert (digest("model", "Model", files) != before) == renamed


@pytest.mark.parametrize("backbone", ["text", "image", "pair"])
def test_a_backbones_cache_outlives_messages_and_follows_its_tokeniser(digest, monkeypatch, backbone):
    name = (f"views.{backbone}_backbone", f"{backbone.title()}Backbone")
    before = digest(*name)
    unrelated = dict.fromkeys(["errors.py", "config.py", "layout.py", "store/fingerprint.py"], "")
    loading = (CHECKOUT / "pipeline/views/backbone.py").read_text()
    assert "cannot be loaded" in loading
    assert digest(*name, unrelated | {"views/backbone.py": loading.replace("cannot be loaded", "is lost")}) == before
    for library in ("tokenizers", "sentencepiece"):
        newer = {library: "99"}
        monkeypatch.setattr(
            fingerprints,
            "library_version",
            lambda library, newer=newer: newer.get(library) or code.library_version(library),
        )
        assert (digest(*name) != before) == (backbone != "image")


def test_the_first_stage_watches_every_parameter_but_those_of_compute():
    watched = config.read_yaml(CHECKOUT / "dvc.yaml")["stages"]["configure"]["params"]
    assert set(watched) == config.Params.model_fields.keys() - {"compute"} | {"compute.precision"}


def test_light_commands_load_no_heavy_library():
    program = "import sys, pipeline.cli.main; a = set(sys.modules);"
    program += "import stages.configure, stages.subsets, stages.mvir, stages.grid;"
    program += "print(sorted(a & {'polars', 'numpy'}), sorted(set(sys.modules) & {'torch', 'dask', 'distributed'}))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True, env=os.environ).strip() == "[] []"


def test_a_stage_with_nothing_to_do_is_light_and_silent(workspace, tmp_path):
    workspace.add("mine", write_csv(tmp_path / "a.csv", posts(100)))
    workspace.set({"grid.enabled": False, "subsets.enabled": False, "references.enabled": False})
    workspace.stage("prepare", "mine")
    program = """
import sys
from pipeline import config
from stages import grid, input, mvir, probe, reference, subsets
inputs = (input, "tokens"), (input, "regions")
idle = *inputs, (mvir, "main"), (grid, "wAAE"), (subsets,), (probe,), (reference, "references")
for stage, *words in idle:
    stage.main(config.load(), "mine", *words)
print(sorted(set(sys.modules) & {"torch", "sklearn", "transformers", "matplotlib"}))
"""
    assert workspace.run(sys.executable, "-c", program).stdout == "[]\n"
    assert "no images" in workspace.json("data/results/mine/mvir/skipped.json")["skipped"]


def test_the_model_benchmarks_need_no_other_library():
    absent = ["polars", "pydantic", "safetensors", "psutil", "transformers", "ruamel", "PIL", "dvc"]
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); import benchmarks.mvir, benchmarks.autoencoders"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=CHECKOUT).returncode == 0


@pytest.mark.parametrize(("umask", "mode"), [(0o002, 0o664), (0o077, 0o600)])
def test_a_saved_state_is_as_open_to_colleagues_as_the_umask_says(tmp_path, umask, mode):
    before = os.umask(umask)
    try:
        save_state(tmp_path / "state", {"values": np.arange(3)})
    finally:
        os.umask(before)
    assert (tmp_path / "state").stat().st_mode & 0o777 == mode


def test_a_units_threads_reach_the_mkl_inside_torch():
    code = """
import re, torch
from pipeline.store.units import call
threads = lambda: re.findall(r"(?:at::get_num|mkl_get_max)_threads\\(\\) : (\\d+)", torch.__config__.parallel_info())
assert set(threads()) == {"1"} and set(call(threads, 2, False)) == {"2"} and set(threads()) == {"1"}
"""
    as_dask_starts_it = os.environ | {"MKL_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT, env=as_dask_starts_it, check=True)
