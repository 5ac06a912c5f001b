"""Raw files to the item table and its audit."""

from pipeline import layout
from pipeline.config import Params
from pipeline.datasets.audit import findings
from pipeline.datasets.preparing import prepare
from pipeline.datasets.rows import Reading
from pipeline.datasets.saving import save_prepared
from pipeline.store.atomic import fresh_folder
from stages.harness import run


def main(params: Params, name: str) -> None:
    folder, source = fresh_folder(layout.PREPARED / name), params.sources[name]
    prepared = prepare(Reading(layout.RAW / name, source, folder, params.keep_dateline), params.split_seed)
    save_prepared(folder, prepared, source)
    print("\n".join(findings(prepared.audit)))


if __name__ == "__main__":
    run(main)
