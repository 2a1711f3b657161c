"""From pixels to grids of patch tokens, by a pretrained model. Internal."""

from imkern.backbones.engines import choose_engine, load_backbone
from imkern.backbones.protocol import Backbone, Tokens
from imkern.backbones.weights import DEFAULT_BACKBONE, WeightsUnavailable, locate

__all__ = ["DEFAULT_BACKBONE", "Backbone", "Tokens", "WeightsUnavailable", "choose_engine", "load_backbone", "locate"]
