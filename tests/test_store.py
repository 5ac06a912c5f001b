import os
import subprocess
import sys
from fnmatch import fnmatch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from workspaces import CHECKOUT

from pipeline import config
from pipeline.config import Compute
from pipeline.executor import Executor
from pipeline.store.atomic import replacing
from pipeline.store.fingerprint import Shared, fingerprint, reachable, source_file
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


def test_a_units_name_follows_the_code_that_it_reaches(workspace):
    def name():
        code = "import pipeline.store.fingerprint as f, pipeline.classifiers.svm as s; print(f.fingerprint(s.Svm()))"
        return workspace.run(sys.executable, "-c", code).stdout

    def append(file, line):
        with (workspace.root / "pipeline/classifiers" / file).open("a") as source:
            source.write(line)

    before = name()
    append("linear.py", "# a comment\n")
    append("knn.py", "CHANGED = 1\n")
    assert name() == before
    append("linear.py", "CHANGED = 1\n")
    assert name() != before


def test_each_stage_depends_on_the_code_that_it_reaches():
    cannot_change_a_result = {
        "pipeline/progress.py",
        "pipeline/errors.py",
        "pipeline/layout.py",
        "pipeline/executor.py",
        "pipeline/cluster.py",
        "stages/harness.py",
    }
    for name, stage in config.read_yaml(CHECKOUT / "dvc.yaml")["stages"].items():
        stage = stage.get("do", stage)
        files = {source_file(module) for module in reachable(stage["cmd"].split()[2])}
        reached = {file.relative_to(CHECKOUT).as_posix() for file in files if file.is_file()} - cannot_change_a_result
        if name not in ("configure", "check"):
            assert not {file for file in reached if not any(fnmatch(file, f"{dep}*") for dep in stage["deps"])}, name


def test_the_first_stage_watches_every_parameter_but_those_of_compute():
    watched = config.read_yaml(CHECKOUT / "dvc.yaml")["stages"]["configure"]["params"]
    assert set(watched) == config.Params.model_fields.keys() - {"compute"} | {"compute.precision"}


def test_light_commands_load_no_heavy_library():
    code = "import sys, pipeline.cli.main; a = set(sys.modules);"
    code += "import stages.configure, stages.subsets, stages.mvir, stages.grid;"
    code += "print(sorted(a & {'polars', 'numpy'}), sorted(set(sys.modules) & {'torch', 'dask', 'distributed'}))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ).strip() == "[] []"


def test_the_model_benchmarks_need_no_other_library():
    absent = ["polars", "pydantic", "safetensors", "psutil", "transformers", "ruamel", "PIL", "dvc"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import benchmarks.mvir, benchmarks.autoencoders"
    assert subprocess.run([sys.executable, "-c", code], cwd=CHECKOUT).returncode == 0
