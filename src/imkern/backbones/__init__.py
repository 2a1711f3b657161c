"""From pixels to grids of patch tokens, by a pretrained model. Internal."""

from imkern.backbones.protocol import Backbone, Tokens
from imkern.backbones.torch_engine import DEFAULT_BACKBONE, is_installed, load_backbone

__all__ = ["DEFAULT_BACKBONE", "Backbone", "Tokens", "is_installed", "load_backbone"]
