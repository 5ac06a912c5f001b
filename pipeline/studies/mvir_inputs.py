"""MViR's stored tokens and regions: with the backbones' tops to train, or as the frozen backbones end."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline import layout
from pipeline.detector.tops import Top
from pipeline.matrices import Ragged, RegionSet
from pipeline.store.features import load_features
from pipeline.studies.study import Study
from pipeline.views.cached_runner import CachedRunner
from pipeline.views.filling import load_view

if TYPE_CHECKING:
    from pipeline.mvir.posts import Posts


def _stored(study: Study, kind: str) -> tuple[Ragged | RegionSet, Top | None]:
    folder = layout.FEATURES / study.dataset.name / kind
    return load_features(folder), Top.above(load_view(folder))


def frozen_inputs(study: Study) -> tuple[Ragged, RegionSet]:
    """The backbones' last layers. Where the store holds lower ones, the tops are run once, through the cache."""

    def finished(rows: Ragged, top: Top | None) -> Ragged:
        return CachedRunner(study.executor)(top, [rows[item] for item in range(len(rows))])[0] if top else rows

    (tokens, text_top), (images, image_top) = _stored(study, "tokens"), _stored(study, "regions")
    assert isinstance(tokens, Ragged) and isinstance(images, RegionSet)
    return finished(tokens, text_top), replace(images, regions=finished(images.regions, image_top))


def load_posts(study: Study, tuned: bool) -> Posts:
    from pipeline.mvir.posts import Posts

    if not tuned:
        return Posts(*frozen_inputs(study))
    (tokens, text_top), (images, image_top) = _stored(study, "tokens"), _stored(study, "regions")
    assert isinstance(tokens, Ragged) and isinstance(images, RegionSet)
    return Posts(tokens, images, text_top, image_top)
