"""The autoencoders by name. They are imported on use, so one more here changes no other's cached models."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.autoencoders.autoencoder import Autoencoder

AUTOENCODERS = {
    "jointAAE": "joint_aae:JointAAE",
    "wAAE": "waae:WAAE",
    "mVAE": "mvae:MVAE",
    "me_mVAE": "me_mvae:MeMVAE",
    "DVCCA": "dvcca:DVCCA",
    "MoPoEVAE": "mopoe_vae:MoPoEVAE",
    "mvtCAE": "mvtcae:MvtCAE",
}


def autoencoder_class(name: str) -> type[Autoencoder]:
    return resolve_name(f"pipeline.autoencoders.{AUTOENCODERS[name]}")


def make_autoencoder(name: str, **settings: Any) -> Autoencoder:
    """Gives the model the settings that it has a use for."""
    model = autoencoder_class(name)
    return model(**{key: value for key, value in settings.items() if key in model._get_param_names()})
