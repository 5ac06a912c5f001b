"""The report's part for researchers: each question of the papers, with its answer and its evidence."""

from pipeline.report import answers, diagnostics, paper_figures, study_tables
from pipeline.report.analysis import Analysis
from pipeline.report.attention_maps import attention_maps
from pipeline.report.document import Bullets, Paragraph, Part, Section
from pipeline.report.drawing import Figures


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
                Bullets(answers.training(analysis)),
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
        Section("What did MViR look at?", attention_maps(analysis)),
    ]
    dataset = analysis.dataset
    return Part(f"{analysis.title}: the studies", [dataset.name, analysis.target], sections, dataset.facts["synthetic"])


def _answer(sentences: list[str]) -> Paragraph:
    verdict, *evidence = sentences or [""]
    return Paragraph(" ".join(filter(None, evidence)), opening=verdict)
