"""A pretrained vision model, loaded through transformers. The only file that touches torch."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from imkern.backbones.protocol import Backbone, Tokens
from imkern.runtime import InputError, require
from imkern.runtime.cache import digest

DEFAULT_BACKBONE = "facebook/dinov2-small"
_loading = threading.Lock()


def is_installed() -> bool:
    return all(find_spec(name) for name in ("torch", "transformers"))


class TorchBackbone(NamedTuple):
    model: Any
    revision: str
    depth: int
    side: int
    mean: np.ndarray
    deviation: np.ndarray

    def tokens(self, pixels: np.ndarray, layers: Sequence[int], shape: tuple[int, int] | None = None) -> Tokens:
        height, width = shape or (self.side, self.side)
        squeezed = np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC))
        batch = ((squeezed / 255 - self.mean) / self.deviation).transpose(2, 0, 1)[None].astype(np.float32, order="C")
        states = _hidden_states(self.model, batch)
        last = states[-1][0].cpu().numpy()
        last_grid = _grid(last, height / width)
        summary = last[0] if last.size > last_grid.size else last_grid.mean((0, 1))
        return Tokens(summary, [_grid(states[layer][0].cpu().numpy(), height / width) for layer in layers])


def _hidden_states(model: Any, batch: np.ndarray) -> list[Any]:
    import torch

    with torch.inference_mode():
        output = model(pixel_values=torch.from_numpy(batch).to(model.device), output_hidden_states=True)
    return [*output.hidden_states[:-1], output.last_hidden_state]


def _grid(layer: np.ndarray, aspect: float) -> np.ndarray:
    if layer.ndim == 3:
        return layer.transpose(1, 2, 0)
    columns = int(np.sqrt(len(layer) / aspect))  # class and register tokens come first, and are few
    rows = round(columns * aspect)
    return layer[-rows * columns :].reshape(rows, columns, -1)


def load_backbone(name: str, revision: str | None) -> Backbone:
    require(
        is_installed(),
        'the deep preset needs torch and transformers: run pip install ".[deep]" in imkern\'s folder, '
        "or choose the classic preset",
    )
    with _loading:
        folder, found = _locate(name, revision)
        return _load(folder, found)


@lru_cache(maxsize=8)
def _locate(name: str, revision: str | None) -> tuple[Path, str]:
    """The model's folder and revision. What was downloaded once is used without asking the hub again."""
    if Path(name).is_dir():
        files = sorted(file for file in Path(name).iterdir() if file.suffix in (".json", ".safetensors"))
        found = digest(*(file.read_bytes() for file in files))
        require(revision in (None, found), f"the backbone in {name} has changed since this model was trained")
        return Path(name), found
    from huggingface_hub import hf_hub_download

    for offline in (True, False):
        try:
            folder = Path(hf_hub_download(name, "config.json", revision=revision, local_files_only=offline)).parent
            for file in ("preprocessor_config.json", "model.safetensors"):
                hf_hub_download(name, file, revision=folder.name, local_files_only=offline)
            return folder, folder.name
        except Exception as error:  # the hub's errors share no base class
            cause = str(error).strip().partition("\n")[0]
    raise InputError(
        f"cannot get the weights of {name} ({cause}). Where there is a network, run "
        f"`hf download {name} --local-dir FOLDER` and pass FOLDER as the backbone; or choose the classic preset"
    )


@lru_cache(maxsize=2)
def _load(folder: Path, revision: str) -> Backbone:
    import torch
    from transformers import AutoModel, ImageProcessingMixin
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        model = AutoModel.from_pretrained(folder, use_safetensors=True, trust_remote_code=False, dtype=torch.float32)
        settings = ImageProcessingMixin.get_image_processor_dict(folder)[0]
    except Exception as error:  # as above
        raise InputError(f"cannot load the backbone in {folder}: {str(error).partition(chr(10))[0]}") from None
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    model = getattr(model, "vision_model", model).eval()
    require(model.main_input_name == "pixel_values", f"the model in {folder} does not take pictures")
    size = settings.get("crop_size") or settings.get("size") or 224
    side = max(size.values()) if isinstance(size, dict) else size
    device = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    mean, deviation = (np.array(settings.get(key, 0.5)) for key in ("image_mean", "image_std"))
    depth = len(_hidden_states(model, np.zeros((1, 3, side, side), np.float32))) - 1
    return TorchBackbone(model.to(device), revision, depth, side, mean, deviation)
