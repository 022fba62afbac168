"""Compares the caches and the attention in each format's dumps with what `gguf` makes of the same values."""

import sys

import gguf
import numpy as np
from safetensors.numpy import load_file

NEW_TOKENS = 3

plain = load_file("f32.safetensors")
for name in sys.argv[1:]:
    kind, stored = gguf.GGMLQuantizationType[name.upper()], load_file(f"{name}.safetensors")
    for part in ("cache.0.keys", "cache.0.values"):
        got = gguf.dequantize(stored[part][:, -NEW_TOKENS:], kind)
        expected = gguf.dequantize(gguf.quantize(plain[part][:, -NEW_TOKENS:], kind), kind)
        # ggml divides by the scale before that is rounded, so a value near a tie may take the next code.
        assert (got == expected).mean() > 0.95, (name, part)
        assert np.abs(got - expected).max() <= np.abs(expected).max() / (126 if name == "q8_0" else 7), (name, part)

    tensors = load_file(f"attention-{name}.safetensors")
    keys, values = (gguf.dequantize(tensors[part], kind) for part in "kv")
    weights = np.exp(tensors["q"] @ keys.swapaxes(2, 3) / np.sqrt(keys.shape[3]))
    np.testing.assert_allclose(tensors["o"], weights / weights.sum(3, keepdims=True) @ values, atol=1e-5)
    print(f"{name} agrees")
