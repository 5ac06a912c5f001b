"""mVAE (Wu and Goodman 2018): the product of the experts and the prior, trained on the ELBO."""

from dataclasses import dataclass

from torch import Tensor

from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import product
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.training import Step
from pipeline.autoencoders.variational import Variational


@dataclass(kw_only=True, eq=False, repr=False)
class MVAE(Variational):
    """The product with the prior.

    Args:
        kl_warmup: The epochs over which the KL term's weight rises from 0 to 1, from the `random` start.
    """

    prior = True

    kl_warmup: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require("kl_warmup", self.kl_warmup >= 0, "0 or more")

    def kl_weight(self, step: Step) -> float:
        """The warm-up keeps random encoders from collapsing onto the prior. A start on axes is past that."""
        if step.epoch is None or self.start != "random" or self.kl_warmup < 2:
            return 1
        return min(1, step.epoch / (self.kl_warmup - 1))

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        joint = product(self.experts(network, batch).values(), prior=True)
        nll, kl = self.negative_log_likelihood(network, joint, batch, step), joint.divergence()
        return {"loss": nll + self.kl_weight(step) * kl, "nll": nll, "kl": kl}
