"""The weights that training starts from, which the paper leaves open.

From torch's own, the views are all the image's mean, so they get one gradient and never part. And the layers between
the inputs and the decision begin as noise, which a few thousand posts are too few to unlearn.
"""

import torch
from torch import Tensor

from pipeline.mvir.fusion import FusionLayer
from pipeline.mvir.network import Network
from pipeline.mvir.representation import RegionScores

# Small, so that what the projections learn soon outweighs their random start.
PROJECTION_SCALE = 0.2
# The standard deviation of a view's scores over an image's regions.
SCORE_DEVIATION = 0.5
SCORED_IMAGES = 32
# Scales the last layer of a network that corrects a prior, so that it starts at that prior.
CORRECTION_SCALE = 0.01


@torch.no_grad()
def initialise(network: Network, regions: Tensor, *, corrects_prior: bool) -> None:
    """`regions` (images, r, channels) is a sample of the training images."""
    for projection in (network.project_tokens, network.project_regions):
        projection.linear.weight.mul_(PROJECTION_SCALE)
    # Beside this constant, layer normalisation cannot blow the image's faint signal up until it drowns the text's.
    network.project_regions.linear.bias.normal_()
    for module in network.modules():
        if isinstance(module, FusionLayer):
            module.silence()
    # The text starts as the mean of its tokens.
    network.text_aggregator.queries.zero_()
    if isinstance(network.scores, RegionScores):
        scores = network.scores(network.project_regions(regions[:SCORED_IMAGES].float()))
        if deviation := float(scores.std(dim=1, correction=0).mean()):
            network.scores.score.weight.mul_(SCORE_DEVIATION / deviation)
    if corrects_prior:
        network.decision.logits.weight.mul_(CORRECTION_SCALE)
        network.decision.logits.bias.zero_()
