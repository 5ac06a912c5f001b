"""me_mVAE (Wu and Goodman 2018): mVAE's ELBO, plus one ELBO for each view alone."""

from torch import Tensor

from pipeline.autoencoders.batches import Batch
from pipeline.autoencoders.gaussians import product
from pipeline.autoencoders.layers import Network
from pipeline.autoencoders.mvae import MVAE
from pipeline.autoencoders.training import Step


class MeMVAE(MVAE):
    decodes_lone_experts = True

    def losses(self, network: Network, batch: Batch, step: Step) -> dict[str, Tensor]:
        experts = self.experts(network, batch)
        joint = product(experts.values(), prior=True)
        nll, kl = self.negative_log_likelihood(network, joint, batch, step), joint.divergence()
        for name, expert in experts.items():
            alone = product([expert], prior=True)
            nll = nll + self.negative_log_likelihood(network, alone, {name: batch[name]}, step)
            kl = kl + alone.divergence()
        return {"loss": nll + self.kl_weight(step) * kl, "nll": nll, "kl": kl}
