"""A dataset's tables, figures and chapter of the report."""

from pipeline import layout
from pipeline.config import Params
from pipeline.items.dataset import Dataset
from pipeline.report import metrics
from pipeline.report.analysis import Analysis, stage_results
from pipeline.report.chapter import chapter
from pipeline.report.closing import closing_lines
from pipeline.store.atomic import fresh_folder, write_json
from pipeline.studies.results import results_folder
from stages.harness import run


def main(params: Params, name: str) -> None:
    dataset, results, tracked = Dataset.load(name), stage_results(name, params), layout.METRICS / name
    analyses = [Analysis(dataset, params, results, target) for target in dataset.targets]
    write_json(tracked / "audit.json", dataset.facts["tracked_audit"])
    write_json(tracked / "details.json", {analysis.target: metrics.details(analysis) for analysis in analyses})
    metrics.write_tables(tracked, results)
    folder = fresh_folder(results_folder(name, "analysis"))
    write_json(folder / "summary.json", {analysis.target: metrics.summary(analysis) for analysis in analyses})
    write_json(folder / "closing.json", [line for analysis in analyses for line in closing_lines(analysis)])
    write_json(folder / "failures.json", metrics.failures(results))
    chapter(analyses, fresh_folder(tracked / "figures"), fresh_folder(tracked / "vector")).save(folder / "chapter.json")


if __name__ == "__main__":
    run(main)
