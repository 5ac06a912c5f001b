import polars as pl
import pytest
from workspaces import PLAIN, Workspace, posts, write_csv


def test_the_grid_says_what_training_changed(tmp_path):
    workspace = Workspace.new(tmp_path / "ws")
    workspace.add("mine", write_csv(tmp_path / "a.csv", posts(200)))
    training = {"training.epochs": 100, "training.patience": 2, "training.min_gain": 0.001, "training.batch_size": 20}
    workspace.set(PLAIN | training | {"autoencoders": ["jointAAE", "mVAE"], "grid.latents": [3]})
    workspace.features("mine")
    rows = {}
    for name in ("jointAAE", "mVAE"):
        workspace.stage("grid", "mine", name)
        folder = workspace.root / "data/results/mine/grid" / name
        row = rows[name] = pl.read_parquet(folder / "scores.parquet").row(0, named=True)
        start, *trained = pl.read_parquet(folder / "curves.parquet")["valid_loss"]
        assert row["epochs"] == len(trained) < 100
        assert row["objective_gain"] == pytest.approx((start - min(start, *trained)) / abs(start))
    assert 0 <= rows["jointAAE"]["objective_gain"] < 0.01 < rows["mVAE"]["objective_gain"]
    assert rows["jointAAE"]["pca_overlap"] > 0.999 > rows["mVAE"]["pca_overlap"]
