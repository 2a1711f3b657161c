"""DINOv2 (Oquab et al. 2024) as a graph for ONNX Runtime, built from its publisher's tensors.

The graph takes one picture's patches and their position embeddings, so it serves every size. It yields the tokens
of every layer.
"""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np

MODEL_TYPES = ("dinov2", "dinov2_with_registers")
POSITIONS = "embeddings.position_embeddings"
_FUSED = "com.microsoft"  # ONNX Runtime's own operators
_OPSET, _IR_VERSION = 17, 8  # the first with LayerNormalization


class Precision(Enum):
    """Which matrix products take 8-bit weights and inputs, the quickest choice first.

    The first block never does. There the patches of a flat area differ only by their position embeddings, which
    8 bits would round away: on line drawings the tokens' cosine with float32 would fall from 0.996 to 0.75.
    """

    INT8 = "int8"
    # The larger models, and those with registers, have a few huge values at that product's input.
    INT8_BUT_SECOND_PRODUCT = "int8-partly"
    FLOAT32 = "float32"


def is_supported(config: Mapping[str, Any]) -> bool:
    has_plain_mlp = not config.get("use_swiglu_ffn") and config.get("hidden_act", "gelu") == "gelu"
    return config.get("model_type") in MODEL_TYPES and has_plain_mlp and config.get("qkv_bias", True)


def output_name(layer: int) -> str:
    return f"layer {layer}"


def build_graph(config: Mapping[str, Any], tensors: Mapping[str, np.ndarray], precision: Precision) -> bytes:
    """The serialised graph. A tensor that is missing raises ``KeyError``."""
    graph = _Graph()
    depth, epsilon = config["num_hidden_layers"], config.get("layer_norm_eps", 1e-6)
    tokens = _embed(graph, tensors)
    graph.expose(tokens, output_name(0))
    for block in range(depth):
        prefix = f"encoder.layer.{block}."
        own = _Prefixed(tensors, prefix)
        int8 = block > 0 and precision is not Precision.FLOAT32

        normalised = graph.add("LayerNormalization", tokens, *own.affine("norm1"), epsilon=epsilon)
        weights, biases = zip(*(own.affine(f"attention.attention.{part}") for part in ("query", "key", "value")))
        side_by_side = graph.linear(normalised, np.vstack(weights), np.hstack(biases), int8)
        query_key_value = graph.add_many("Split", [side_by_side], 3, axis=2)
        heads = graph.add(
            "MultiHeadAttention", *query_key_value, domain=_FUSED, num_heads=config["num_attention_heads"]
        )
        update = graph.linear(heads, *own.scaled("attention.output.dense", "layer_scale1"), int8)
        tokens = graph.add("Add", tokens, update)

        normalised = graph.add("LayerNormalization", tokens, *own.affine("norm2"), epsilon=epsilon)
        hidden = graph.add("Gelu", graph.linear(normalised, *own.affine("mlp.fc1"), int8), domain=_FUSED)
        update = graph.linear(hidden, *own.scaled("mlp.fc2", "layer_scale2"), int8 and precision is Precision.INT8)
        tokens = graph.add("Add", tokens, update)
        if block == depth - 1:
            tokens = graph.add(
                "LayerNormalization", tokens, *_Prefixed(tensors, "").affine("layernorm"), epsilon=epsilon
            )
        graph.expose(tokens, output_name(block + 1))
    return graph.serialise(["patches", "positions"])


def _embed(graph: "_Graph", tensors: Mapping[str, np.ndarray]) -> str:
    """The class token, any registers, and the projected patches."""
    weight, bias = _Prefixed(tensors, "embeddings.").affine("patch_embeddings.projection")
    projected = graph.linear("patches", weight.reshape(len(weight), -1), bias, int8=False)
    leading = [tensors["embeddings.cls_token"] + tensors[POSITIONS][:, :1]]
    if "embeddings.register_tokens" in tensors:
        leading.append(tensors["embeddings.register_tokens"])
    return graph.add("Concat", np.concatenate(leading, axis=1), graph.add("Add", projected, "positions"), axis=1)


class _Prefixed:
    """The tensors of one part of the model."""

    def __init__(self, tensors: Mapping[str, np.ndarray], prefix: str) -> None:
        self.tensors = tensors
        self.prefix = prefix

    def affine(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.tensors[f"{self.prefix}{name}.weight"], self.tensors[f"{self.prefix}{name}.bias"]

    def scaled(self, name: str, scale_name: str) -> tuple[np.ndarray, np.ndarray]:
        """A linear map, with the layer scale that follows it folded in."""
        weight, bias = self.affine(name)
        scale = self.tensors[f"{self.prefix}{scale_name}.lambda1"]
        return weight * scale[:, None], bias * scale


class _Graph:
    """Collects nodes. An input is the name of a value, or an array, which becomes a constant."""

    def __init__(self) -> None:
        import onnx  # slow, and only needed to build a graph

        self.onnx = onnx
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self.outputs: list[str] = []

    def add(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.add_many(operator, inputs, 1, **attributes)[0]

    def add_many(self, operator: str, inputs: Any, n_outputs: int, **attributes: Any) -> list[str]:
        names = [self._constant(value) if isinstance(value, np.ndarray) else value for value in inputs]
        outputs = [f"value {len(self.nodes)}.{k}" for k in range(n_outputs)]
        self.nodes.append(self.onnx.helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def linear(self, x: str, weight: np.ndarray, bias: np.ndarray, int8: bool) -> str:
        """x Wᵀ + b. With ``int8``, each output has its own scale, and the input is scaled at each run."""
        if not int8:
            return self.add("Add", self.add("MatMul", x, weight.T), bias)
        scales = np.maximum(np.abs(weight).max(1), np.finfo(np.float32).tiny) / 127
        rounded = np.rint(weight.T / scales).astype(np.int8)
        no_zero_point = ""
        return self.add("DynamicQuantizeMatMul", x, rounded, scales, no_zero_point, bias, domain=_FUSED)

    def expose(self, value: str, name: str) -> None:
        self.nodes.append(self.onnx.helper.make_node("Identity", [value], [name]))
        self.outputs.append(name)

    def serialise(self, inputs: list[str]) -> bytes:
        helper = self.onnx.helper

        def declared(names: list[str]) -> list[Any]:
            return [helper.make_tensor_value_info(name, self.onnx.TensorProto.FLOAT, [1, None, None]) for name in names]

        graph = helper.make_graph(self.nodes, "dinov2", declared(inputs), declared(self.outputs), self.constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_FUSED, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString())

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant {len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name
