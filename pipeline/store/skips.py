"""How a study records that it had nothing to do. The report gives the reason, so nothing is printed."""

from pipeline import layout
from pipeline.store.atomic import fresh_folder, write_json
from pipeline.store.manifests import load_manifest

SKIPPED = "skipped.json"


def skip(dataset: str, stage: str, why: str) -> None:
    write_json(fresh_folder(layout.RESULTS / dataset / stage) / SKIPPED, {"skipped": why})


def why_no_images(dataset: str) -> str | None:
    return load_manifest(layout.FEATURES / dataset / "regions").get("skipped")
