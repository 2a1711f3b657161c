"""A small DINOv2 with random weights in the publisher's layout, and its forward pass in plain NumPy."""

import json

import numpy as np
from PIL import Image
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

WIDTH, DEPTH, HEADS, PATCH, SIDE = 32, 4, 2, 8, 64


def write(folder, seed=0, registers=0, **config):
    rng, tensors = np.random.default_rng(seed), {}

    def affine(name, *shape):
        is_norm = len(shape) == 1
        tensors[f"{name}.weight"] = is_norm + rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]) + 30)
        tensors[f"{name}.bias"] = rng.normal(size=shape[0]) / 10

    tensors["embeddings.cls_token"] = rng.normal(size=(1, 1, WIDTH))
    tensors["embeddings.position_embeddings"] = rng.normal(size=(1, 1 + (SIDE // PATCH) ** 2, WIDTH)) / 5
    if registers:
        tensors["embeddings.register_tokens"] = rng.normal(size=(1, registers, WIDTH))
    affine("embeddings.patch_embeddings.projection", WIDTH, 3, PATCH, PATCH)
    affine("layernorm", WIDTH)
    for block in (f"encoder.layer.{number}" for number in range(DEPTH)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            affine(f"{block}.attention.{part}", WIDTH, WIDTH)
        affine(f"{block}.mlp.fc1", 4 * WIDTH, WIDTH)
        affine(f"{block}.mlp.fc2", WIDTH, 4 * WIDTH)
        for half in "12":
            affine(f"{block}.norm{half}", WIDTH)
            tensors[f"{block}.layer_scale{half}.lambda1"] = rng.uniform(0.2, 1, WIDTH)
    folder.mkdir(parents=True, exist_ok=True)
    save_file({name: array.astype(np.float32) for name, array in tensors.items()}, folder / "model.safetensors")
    shape = {"hidden_size": WIDTH, "num_hidden_layers": DEPTH, "num_attention_heads": HEADS, "patch_size": PATCH}
    shape |= {"model_type": "dinov2" + "_with_registers" * bool(registers), "num_register_tokens": registers}
    (folder / "config.json").write_text(json.dumps(shape | {"image_size": SIDE} | config))
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"crop_size": SIDE, "image_mean": 0.4, "image_std": 0.2})
    )
    return folder


def change(folder, alter):
    tensors = load_file(folder / "model.safetensors")
    alter(tensors)
    save_file(tensors, folder / "model.safetensors")


def forward(folder, pixels):
    """The tokens after each layer, at the model's own size."""
    T = {name: array.astype(float) for name, array in load_file(folder / "model.safetensors").items()}

    def linear(name, x):
        return x @ T[f"{name}.weight"].reshape(len(T[f"{name}.bias"]), -1).T + T[f"{name}.bias"]

    def norm(name, x):
        return (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-6) * T[f"{name}.weight"] + T[f"{name}.bias"]

    values = (np.asarray(Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.BICUBIC)) / 255 - 0.4) / 0.2
    corners = [(y, x) for y in range(0, SIDE, PATCH) for x in range(0, SIDE, PATCH)]
    patches = np.array([values[y : y + PATCH, x : x + PATCH].transpose(2, 0, 1).ravel() for y, x in corners])
    x = np.vstack([T["embeddings.cls_token"][0], linear("embeddings.patch_embeddings.projection", patches)])
    x += T["embeddings.position_embeddings"][0]
    states = [np.vstack([x[:1], *T.get("embeddings.register_tokens", []), x[1:]])]
    for block in (f"encoder.layer.{number}" for number in range(DEPTH)):
        x = states[-1]
        parts = [
            linear(f"{block}.attention.attention.{p}", norm(f"{block}.norm1", x)) for p in ("query", "key", "value")
        ]
        heads = zip(*(np.split(part, HEADS, axis=1) for part in parts))
        attended = np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / HEADS), axis=1) @ v for q, k, v in heads])
        x = x + linear(f"{block}.attention.output.dense", attended) * T[f"{block}.layer_scale1.lambda1"]
        hidden = linear(f"{block}.mlp.fc1", norm(f"{block}.norm2", x))
        hidden = hidden * (1 + erf(hidden / np.sqrt(2))) / 2
        states.append(x + linear(f"{block}.mlp.fc2", hidden) * T[f"{block}.layer_scale2.lambda1"])
    return [*states[:-1], norm("layernorm", states[-1])]
