"""DINOv2-small, a vision transformer that was trained on photographs without labels.

Its makers publish weights and no ONNX file, so the graph is put together here, in 8-bit integers.

Oquab and others, "DINOv2: learning robust visual features without supervision", 2023.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

TILE_PX = 14  # each token stands for a square of this side
WIDTH, HEADS, LAYERS = 384, 6, 12
MEAN, SPREAD = np.array([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32)
LARGEST_WEIGHT = 63  # with all 8 bits, processors without VNNI overflow and give other sums
RUNTIME = "com.microsoft"

Weights = Mapping[str, np.ndarray]


class Network:
    def __init__(self, weights: Weights) -> None:
        """Build it from the arrays of `model.safetensors`. Raises KeyError for other arrays."""
        places = weights["embeddings.position_embeddings"][0]
        self._class_token = weights["embeddings.cls_token"][0] + places[:1]
        self._places = places[1:] + weights["embeddings.patch_embeddings.projection.bias"]
        self._places_for = lru_cache(self._resampled_places)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the same sums on any number of cores
        self._session = onnxruntime.InferenceSession(
            _Graph(weights).serialised(), options, ["CPUExecutionProvider"]
        )

    def tokens(self, light: np.ndarray, shown: np.ndarray) -> np.ndarray:
        """Give (LAYERS, tokens, WIDTH): the class token, then one for each tile that is shown.

        `light` is a square of whole tiles, RGB from 0 to 1. `shown` has a bool for each tile.
        """
        side = len(shown)
        tiles = ((light - MEAN) / SPREAD).reshape(side, TILE_PX, side, TILE_PX, 3)
        inputs = {
            "tiles": tiles.transpose(0, 2, 4, 1, 3)[shown].reshape(1, -1, 3 * TILE_PX**2),
            "places": self._places_for(side)[shown][None],
            "class token": self._class_token[None],
        }
        return np.concatenate(self._session.run(None, inputs))

    def _resampled_places(self, side: int) -> np.ndarray:
        trained = round(len(self._places) ** 0.5)
        planes = self._places.T.reshape(WIDTH, trained, trained)
        return np.dstack(
            [cv2.resize(plane, (side, side), interpolation=cv2.INTER_CUBIC) for plane in planes]
        )


class _Graph:
    """Values are known by their names, as in ONNX."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def serialised(self) -> bytes:
        projection = self._weights["embeddings.patch_embeddings.projection.weight"]
        tiles = self._node("MatMul", "tiles", projection.reshape(WIDTH, -1).T)
        tokens = self._node("Concat", "class token", self._node("Add", tiles, "places"), axis=1)
        outputs = []
        for layer in range(LAYERS):
            tokens = self._feed_forward(self._attend(tokens, layer), layer)
            outputs.append(self._node("LayerNormalization", tokens, np.ones(WIDTH, np.float32)))
        inputs, results = (
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
            for names in (("tiles", "places", "class token"), outputs)
        )
        graph = helper.make_graph(self._nodes, "dinov2", inputs, results, self._constants)
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString()

    def _attend(self, tokens: str, layer: int) -> str:
        normal = self._normalised(tokens, layer, "norm1")
        roles = [
            self._linear(normal, layer, f"attention.attention.{role}")
            for role in ("query", "key", "value")
        ]
        mixed = self._node("MultiHeadAttention", *roles, domain=RUNTIME, num_heads=HEADS)
        change = self._linear(mixed, layer, "attention.output.dense", "layer_scale1")
        return self._node("Add", tokens, change)

    def _feed_forward(self, tokens: str, layer: int) -> str:
        wide = self._linear(self._normalised(tokens, layer, "norm2"), layer, "mlp.fc1")
        wide = self._node("Gelu", wide, domain=RUNTIME)
        return self._node("Add", tokens, self._linear(wide, layer, "mlp.fc2", "layer_scale2"))

    def _normalised(self, tokens: str, layer: int, name: str) -> str:
        return self._node("LayerNormalization", tokens, *self._part(layer, name), epsilon=1e-6)

    def _linear(self, values: str, layer: int, name: str, gains: str = "") -> str:
        matrix, bias = self._part(layer, name)
        gain = self._weights[f"encoder.layer.{layer}.{gains}.lambda1"] if gains else 1
        steps = np.abs(matrix).max(axis=1) / LARGEST_WEIGHT
        whole = np.rint(matrix.T / steps).astype(np.int8)
        return self._node(
            "DynamicQuantizeMatMul", values, whole, steps * gain, "", bias * gain, domain=RUNTIME
        )

    def _part(self, layer: int, name: str) -> list[np.ndarray]:
        return [self._weights[f"encoder.layer.{layer}.{name}.{key}"] for key in ("weight", "bias")]

    def _node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"value {len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: np.ndarray) -> str:
        name = f"constant {len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name
