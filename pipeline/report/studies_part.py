"""The report's part for researchers: each question of the papers, with its answer and its evidence."""

from pipeline.report import answers, diagnostics, paper_figures, study_tables
from pipeline.report.analysis import Analysis
from pipeline.report.document import Block, Gallery, Paragraph, Part, Picture, Section
from pipeline.report.drawing import Figures, data_url
from pipeline.report.formatting import shortened

# In the page's pixels.
MAP_WIDTH = 100


def studies_part(analysis: Analysis, figures: Figures) -> Part:
    sections = [
        Section(
            "The methods compared",
            [
                study_tables.methods(analysis),
                study_tables.published(analysis),
                figures.gallery(diagnostics.confusion_matrices),
            ],
        ),
        Section(
            "Does an autoencoder's joint representation hold enough to tell the classes apart?",
            [
                _answer(answers.joint_representation(analysis)),
                study_tables.autoencoders(analysis),
                figures.gallery(paper_figures.cells_above_the_mean, paper_figures.accuracy_by_autoencoder),
            ],
        ),
        Section(
            "Did training change the autoencoders?",
            [
                Paragraph(" ".join(answers.training(analysis))),
                study_tables.training(analysis),
                figures.gallery(diagnostics.training_curves),
            ],
        ),
        Section(
            "Do the views together do better than any one alone?",
            [_answer(answers.views_together(analysis)), figures.gallery(paper_figures.single_against_fused)],
        ),
        Section(
            "Are all the views needed?",
            [_answer(answers.views_needed(analysis)), figures.gallery(paper_figures.view_subsets)],
        ),
        Section(
            "Does MViR do better than a linear model on the same inputs?",
            [_answer(answers.mvir(analysis)), figures.gallery(diagnostics.mvir_training_curve)],
        ),
        Section(
            "Which of MViR's parts matter?",
            [
                study_tables.mvir_study(analysis, "mvir_ablations", "MViR without each part, as in Table 3"),
                study_tables.mvir_study(analysis, "mvir_layers", "MViR by its number of fusion layers, as in Table 4"),
                study_tables.mvir_study(analysis, "mvir_views", "MViR by its number of views"),
                figures.gallery(paper_figures.mvir_views),
            ],
        ),
        Section("What did MViR look at?", _attention(analysis)),
    ]
    dataset = analysis.dataset
    return Part(f"{analysis.title}: the studies", [dataset.name, analysis.target], sections, dataset.facts["synthetic"])


def _answer(sentences: list[str]) -> Paragraph:
    verdict, *evidence = sentences or [""]
    return Paragraph(" ".join(filter(None, evidence)), opening=verdict)


def _attention(analysis: Analysis) -> list[Block]:
    blocks: list[Block] = []
    for seen in analysis.detector["attention"]:
        item = analysis.dataset.items.row(seen["row"], named=True)
        facts = [f"The heaviest region has {seen['contrast']:.1f} times the mean weight."]
        if seen["tokens"]:
            facts.append(f"The heaviest tokens: {', '.join(seen['tokens'])}.")
        if seen.get("overlap") is not None:
            facts.append(f"The views' overlap is {seen['overlap']:.2f}.")
        maps = {"The decision": seen["picture"]} | {
            f"View {view}": file for view, file in enumerate(seen.get("views", []), 1)
        }
        blocks += [
            Paragraph(
                shortened(item["text"], 120), opening=f"{shortened(item['id'])}, {shortened(item[analysis.target])}:"
            ),
            Gallery(
                [Picture(data_url(analysis.detector_folder / file), MAP_WIDTH, name) for name, file in maps.items()]
            ),
            Paragraph(" ".join(facts), style="note"),
        ]
    if not blocks:
        return []
    return [
        Paragraph("The first test items of each class. Each map is bright where the regions weighed most."),
        *blocks,
    ]
