"""Multiplies each dump's A by its weights as the format's own library decodes them, and compares that with its C."""

import sys

import gguf
import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file


def by_onnx_runtime(a: np.ndarray, b: np.ndarray, scales: np.ndarray) -> np.ndarray:
    (n, groups), k = scales.shape, a.shape[1]
    node = onnx.helper.make_node(
        "MatMulNBits", ["a", "b", "scales"], ["c"], domain="com.microsoft", K=k, N=n, bits=4, block_size=k // groups
    )
    weights = [
        onnx.numpy_helper.from_array(b.reshape(n, groups, -1), "b"),
        onnx.numpy_helper.from_array(scales, "scales"),
    ]
    inputs, outputs = ([onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "ac")
    sets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("com.microsoft", 1)]
    graph = onnx.helper.make_graph([node], "product", inputs, outputs, weights)
    model = onnx.helper.make_model(graph, opset_imports=sets, ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"a": a})[0]


def scaled_bytes(name: str, b: np.ndarray, scales: np.ndarray) -> np.ndarray:
    assert scales.shape[1] == (b.shape[1] // int(name.split("-")[1]) if name.endswith(("-16", "-128")) else 1), name
    codes = b.view(np.int8 if name.startswith("int8") else ml_dtypes.float8_e4m3fn).astype(np.float32)
    return codes * np.repeat(scales, b.shape[1] // scales.shape[1], axis=1)


for name in sys.argv[1:]:
    tensors = {key: value[0] for key, value in load_file(f"{name}.safetensors").items()}
    if name.startswith("int4"):
        expected = by_onnx_runtime(tensors["a"], tensors["b"], tensors["b_scales"])
    else:
        if "b_scales" in tensors:
            weights = scaled_bytes(name, tensors["b"], tensors["b_scales"])
        else:
            weights = gguf.dequantize(tensors["b"], gguf.GGMLQuantizationType[name.upper()])
        assert 0.4 < weights.std() < 0.8, (name, weights.std())
        assert len(np.unique(np.abs(weights).reshape(-1, 16).max(1))) > 4, f"{name}'s scales do not vary"
        expected = tensors["a"] @ weights.T
    np.testing.assert_allclose(tensors["c"], expected, atol=2e-4)
    print(f"{name} agrees")
