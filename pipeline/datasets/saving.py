"""Writes a prepared dataset. It includes the audit's sentences, so that no later stage needs this package."""

from pathlib import Path

from pipeline.config import Source
from pipeline.datasets import audit
from pipeline.datasets.preparing import Prepared
from pipeline.datasets.readers.catalogue import reader
from pipeline.datasets.shortcuts import unquoted_summary
from pipeline.store.atomic import write_json


def save_prepared(folder: Path, prepared: Prepared, source: Source) -> None:
    items, tracked = prepared.items, audit.tracked(prepared.audit)
    items.write_parquet(folder / "items.parquet")
    write_json(folder / "audit.json", prepared.audit)
    shortcuts = [rule | {"summary": unquoted_summary(rule)} for rule in tracked["shortcuts"]]
    unquoted = audit.findings(tracked | {"left_out": {}, "shortcuts": shortcuts})
    facts = {
        "domain": reader(source.reader).domain,
        "synthetic": source.reader == "demo",
        "split": prepared.split,
        "targets": {target: sorted(items[target].unique()) for target in prepared.targets},
        "source": source.model_dump(exclude_defaults=True),
        "findings": audit.findings(prepared.audit),
        # For git and for a detector, which are passed around: these quote no word, id or file name.
        "tracked_audit": tracked,
        "unquoted_findings": list(dict.fromkeys(unquoted)),
    }
    write_json(folder / "dataset.json", facts)
