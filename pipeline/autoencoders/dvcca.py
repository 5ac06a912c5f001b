"""DVCCA (Wang et al. 2016): one view's encoder, trained on the ELBO of all the views."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step
from pipeline.autoencoders.variational import Variational


@dataclass(kw_only=True, eq=False, repr=False)
class DVCCA(Variational):
    """Deep variational canonical correlation analysis.

    Args:
        source_view: The name of the view that is encoded.
    """

    source_view: str

    def encoded(self, names: list[str]) -> list[str]:
        """A subset of the views that lacks the source uses its own first view."""
        return [self.source_view] if self.source_view in names else names[:1]

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        (posterior,) = self.experts(network, batch).values()
        nll, kl = self.negative_log_likelihood(network, posterior, batch, step), posterior.divergence()
        return {"loss": nll + kl, "nll": nll, "kl": kl}
