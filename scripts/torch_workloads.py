"""wgbench's workloads in PyTorch, for torch_baseline.py."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right

Row = dict[str, Any]
Weights = dict[str, Tensor]

# As in src/workload/transformer/builder.rs.
UNIT_RANGE, BIAS_RANGE = 1.7320508, 0.25

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda x: x,
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": partial(functional.gelu, approximate="tanh"),
    "gelu_erf": functional.gelu,
}


class Make(Protocol):
    """Makes the input of a name and shape, as wgbench does: in the row's range, or in `spread`."""

    def __call__(self, name: str, shape: Sequence[int], spread: float | None = None) -> Tensor: ...


@dataclass
class Work:
    inputs: list[Tensor]
    # By name. Each that PyTorch offers for these inputs gets a row.
    kernels: dict[str, Callable[..., Tensor]]
    # The answer, from the inputs in f64.
    exact: Callable[..., Tensor]
    flops: float
    # Whether errors are relative to each row's RMS, and not the whole output's.
    by_row: bool = False
    # How many steps round their result before the output that is checked.
    steps: int = 0


def gemm(row: Row, make: Make) -> Work:
    shape = row["shape"]
    batch, m, n, k, alpha, beta = (shape[key] for key in ("batch", "m", "n", "k", "alpha", "beta"))
    a_batch, b_batch = (1 if shape.get("broadcast") in (name, "both") else batch for name in "ab")
    a = make("a", (a_batch, k, shape["lda"]))[..., :m].mT if shape["trans_a"] else make("a", (a_batch, m, shape["lda"]))
    b = make("b", (b_batch, n, shape["ldb"]))[..., :k].mT if shape["trans_b"] else make("b", (b_batch, k, shape["ldb"]))
    inputs = [a[..., :k], b[..., :n]]
    if (alpha, beta) != (1, 0):
        inputs.append(make("c_in", (batch, m, n)))

    def matmul(a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
        a, b = a.expand(batch, -1, -1), b.expand(batch, -1, -1)
        if c is not None:
            return torch.baddbmm(c, a, b, alpha=alpha, beta=beta)
        return (a[0] @ b[0])[None] if batch == 1 else a @ b

    flops, activation = 2.0 * batch * m * n * k, shape.get("activation", "none")
    if not shape.get("bias") and activation == "none":
        return Work(inputs, {"matmul": matmul}, matmul, flops)

    def exact(bias: Tensor, a: Tensor, b: Tensor, c: Tensor | None = None) -> Tensor:
        sums = (a @ b).expand(batch, -1, -1)
        sums = sums if alpha == 1 else alpha * sums
        output = ACTIVATIONS[activation](sums + bias if shape.get("bias") else sums)
        return output if c is None else output + beta * c

    def fused(bias: Tensor, a: Tensor, b: Tensor) -> Tensor:
        if activation == "none":
            return torch.addmm(bias, a[0], b[0])[None]
        return torch._addmm_activation(bias, a[0], b[0], use_gelu=activation == "gelu")[None]

    # On a processor the fused call has GELU in its other form.
    fusable = ("none", "relu", "gelu") if a.is_cuda else ("none", "relu")
    fuses = shape.get("bias") and (batch, alpha, beta) == (1, 1, 0) and activation in fusable
    kernel: Callable[..., Tensor] = fused if fuses else exact
    return Work([make("bias", (n,)), *inputs], {"matmul": kernel}, exact, flops, steps=0 if fuses else 2)


def attention(row: Row, make: Make) -> Work:
    keys = ("batch", "heads", "kv_heads", "seq", "kv_seq", "head_dim", "causal")
    batch, heads, kv_heads, seq, kv_seq, size, causal = (row["shape"][key] for key in keys)
    inputs = [make("q", (batch, heads, seq, size)), *(make(name, (batch, kv_heads, kv_seq, size)) for name in "kv")]
    diagonal = max(kv_seq - seq, 0) if causal else kv_seq
    mask = causal_lower_right(seq, kv_seq) if causal and diagonal and seq > 1 else None

    def fused(backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(
                q, k, v, mask, is_causal=diagonal == 0, enable_gqa=heads != kv_heads
            )

    def exact(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        hidden = torch.ones(seq, kv_seq, dtype=torch.bool, device=q.device).triu(diagonal + 1)
        pairs = ((h, h * kv_heads // heads) for h in range(heads))
        scores = (((q[:, h] @ k[:, g].mT).masked_fill(hidden, -math.inf), v[:, g]) for h, g in pairs)
        return torch.stack([(score / math.sqrt(size)).softmax(-1) @ values for score, values in scores], 1)

    backends = {"flash": SDPBackend.FLASH_ATTENTION, "cudnn": SDPBackend.CUDNN_ATTENTION}
    backends |= {"efficient": SDPBackend.EFFICIENT_ATTENTION, "math": SDPBackend.MATH}
    flops = 4.0 * batch * heads * size * sum(min(query + 1 + diagonal, kv_seq) for query in range(seq))
    return Work(inputs, {name: partial(fused, it) for name, it in backends.items()}, exact, flops, size >= 16)


def norm(row: Row, make: Make) -> Work:
    rows, hidden, centred = row["shape"]["rows"], row["shape"]["hidden"], row["shape"]["kind"] == "layer"
    inputs = [make("x", (rows, hidden)), *(make(name, (hidden,), 1.0) for name in ("weight", "bias")[: 1 + centred])]
    kernel = partial(normalise, 1e-5)
    return Work(inputs, {"eager": kernel}, kernel, (7.0 if centred else 4.0) * rows * hidden)


def normalise(eps: float, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if bias is None:
        return functional.rms_norm(x, weight.shape, weight, eps)
    return functional.layer_norm(x, weight.shape, weight, bias, eps)


def conv2d(row: Row, make: Make) -> Work:
    keys = ("batch", "height", "width", "in_channels", "out_channels", "filter", "stride", "padding")
    batch, height, width, channels, filters, side, stride, padding = (row["shape"][key] for key in keys)
    inputs = [make("x", (batch, height, width, channels)), make("weight", (filters, side, side, channels))]

    def kernel(x: Tensor, weight: Tensor) -> Tensor:
        return functional.conv2d(x.permute(0, 3, 1, 2), weight.permute(0, 3, 1, 2), None, stride, padding)

    pixels = math.prod((extent + 2 * padding - side) // stride + 1 for extent in (height, width))
    depth = side * side * channels
    return Work(inputs, {"conv2d": kernel}, kernel, 2.0 * batch * pixels * filters * depth)


class Model:
    """The weights and the arithmetic of src/workload/transformer/, a call for each step as `transformers` has it."""

    def __init__(self, row: Row, make: Make) -> None:
        self.row, self.shape, self.make = row, row["shape"], make
        self.tokens = self.shape["batch"] * self.shape["seq"]
        self.weights: Weights = {"x": make("x", (self.shape["batch"], self.shape["seq"], self.shape["hidden"]))}
        self.flops, self.steps = 0.0, 0

    def add_linear(self, name: str, inputs: int, outputs: int, bias: bool) -> None:
        shape = (inputs, outputs) if ".c_" in name else (outputs, inputs)
        self.weights[f"{name}.weight"] = self.make(f"{name}.weight", shape, UNIT_RANGE / math.sqrt(inputs))
        if bias:
            self.weights[f"{name}.bias"] = self.make(f"{name}.bias", (outputs,), BIAS_RANGE)
        self.flops += 2.0 * self.tokens * inputs * outputs
        self.steps += 2

    def add_norm(self, name: str, size: int, bias: bool) -> None:
        self.weights[f"{name}.weight"] = self.make(f"{name}.weight", (size,), UNIT_RANGE)
        if bias:
            self.weights[f"{name}.bias"] = self.make(f"{name}.bias", (size,), BIAS_RANGE)

    def add_mlp(self, prefix: str) -> None:
        hidden, wide, bias = self.shape["hidden"], self.shape["intermediate"], self.shape["mlp_bias"]
        *widening, narrowing = ("gate_proj", "up_proj", "down_proj") if self.gated else ("c_fc", "c_proj")
        for name in widening:
            self.add_linear(f"{prefix}.mlp.{name}", hidden, wide, bias)
        self.add_linear(f"{prefix}.mlp.{narrowing}", wide, hidden, bias)

    @property
    def gated(self) -> bool:
        return bool(self.shape["activation"] == "silu")

    def mlp(self, weights: Weights, prefix: str, x: Tensor) -> Tensor:
        layer = partial(linear, weights, f"{prefix}.mlp")
        if self.gated:
            return layer("down_proj", functional.silu(layer("gate_proj", x)) * layer("up_proj", x))
        return layer("c_proj", functional.gelu(layer("c_fc", x), approximate="tanh"))

    def work(self, run: Callable[[Weights], Tensor]) -> Work:
        """Only the last output is checked, so the work says how many steps lie on the way to it."""

        def kernel(*tensors: Tensor) -> Tensor:
            return run(dict(zip(self.weights, tensors, strict=True)))

        return Work(list(self.weights.values()), {"eager": kernel}, kernel, self.flops, steps=self.steps)


def linear(weights: Weights, prefix: str, name: str, x: Tensor) -> Tensor:
    weight = weights[f"{prefix}.{name}.weight"]
    return functional.linear(x, weight.mT if name.startswith("c_") else weight, weights.get(f"{prefix}.{name}.bias"))


def ffn(row: Row, make: Make) -> Work:
    model = Model(row, make)
    prefix = "layers.0" if model.gated else "h.0"
    model.add_mlp(prefix)
    return model.work(lambda weights: model.mlp(weights, prefix, weights["x"]))


def forward(row: Row, make: Make) -> Work:
    model, shape = Model(row, make), row["shape"]
    keys = ("batch", "seq", "kv_seq", "hidden", "heads", "kv_heads", "head_dim")
    batch, seq, kv_seq, hidden, heads, kv_heads, size = (shape[key] for key in keys)
    gpt2, widths = shape["family"] == "gpt2", [heads * size, kv_heads * size, kv_heads * size]
    stack, attn, out = ("h", "attn", "c_proj") if gpt2 else ("layers", "self_attn", "o_proj")
    norms = ("ln_1", "ln_2") if gpt2 else ("input_layernorm", "post_attention_layernorm")
    projections = {"c_attn": sum(widths)} if gpt2 else dict(zip(("q_proj", "k_proj", "v_proj"), widths, strict=True))
    for index in range(shape["layers"]):
        prefix = f"{stack}.{index}"
        for name, width in projections.items():
            model.add_linear(f"{prefix}.{attn}.{name}", hidden, width, shape["qkv_bias"])
        model.add_linear(f"{prefix}.{attn}.{out}", widths[0], hidden, shape["out_bias"])
        model.add_mlp(prefix)
        for name in norms:
            model.add_norm(f"{prefix}.{name}", hidden, gpt2)
        for name in ("q_norm", "k_norm") if shape["qk_norm"] else ():
            model.add_norm(f"{prefix}.self_attn.{name}", size, False)
        for name in (f"cache.{index}.keys", f"cache.{index}.values") if kv_seq > seq else ():
            model.weights[name] = make(name, (batch, kv_seq, widths[1]), UNIT_RANGE)
        model.flops += 4.0 * batch * heads * size * seq * (kv_seq - (seq - 1) / 2)

    x = model.weights["x"]
    speeds = shape["rope_theta"] ** -torch.arange(0, size, 2, device=x.device).double().div(size)
    angles = (torch.arange(kv_seq - seq, kv_seq, device=x.device)[:, None] * speeds).repeat(1, 2)[:, None]
    turns = {dtype: (angles.cos().to(dtype), angles.sin().to(dtype)) for dtype in (x.dtype, torch.float64)}
    mask = causal_lower_right(seq, kv_seq) if 1 < seq < kv_seq else None

    def norm_by(weights: Weights, name: str, x: Tensor) -> Tensor:
        return normalise(shape["norm_eps"], x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))

    def ready(weights: Weights, name: str, x: Tensor) -> Tensor:
        x = norm_by(weights, name, x) if shape["qk_norm"] else x
        if gpt2:
            return x
        (cos, sin), (low, high) = turns[x.dtype], x.chunk(2, -1)
        turned: Tensor = x * cos + torch.cat((-high, low), -1) * sin
        return turned

    def cached(weights: Weights, name: str, new: Tensor) -> Tensor:
        if name not in weights:
            return new
        cache = weights[name].view(batch, kv_seq, kv_heads, size)
        cache[:, -seq:] = new
        return cache

    def run(weights: Weights) -> Tensor:
        x = weights["x"]
        for index in range(shape["layers"]):
            prefix = f"{stack}.{index}"
            layer, normed = partial(linear, weights, f"{prefix}.{attn}"), norm_by(weights, f"{prefix}.{norms[0]}", x)
            parts = [layer(name, normed) for name in projections]
            q, k, v = (
                part.view(batch, seq, -1, size) for part in (torch.split(parts[0], widths, -1) if gpt2 else parts)
            )
            q, k = ready(weights, f"{prefix}.self_attn.q_norm", q), ready(weights, f"{prefix}.self_attn.k_norm", k)
            k, v = cached(weights, f"cache.{index}.keys", k), cached(weights, f"cache.{index}.values", v)
            q, k, v = (part.transpose(1, 2) for part in (q, k, v))
            attended = functional.scaled_dot_product_attention(
                q, k, v, mask, is_causal=seq == kv_seq, enable_gqa=heads != kv_heads
            )
            x = x + layer(out, attended.transpose(1, 2).flatten(2))
            x = x + model.mlp(weights, prefix, norm_by(weights, f"{prefix}.{norms[1]}", x))
        return x

    return model.work(run)


OPERATIONS: dict[str, Callable[[Row, Make], Work]] = {
    operation.__name__: operation for operation in (gemm, attention, ffn, forward, norm, conv2d)
}
