#!/usr/bin/env python3
"""Runs the workloads of a wgbench record in PyTorch, checks them, and writes a record of the results.

The inputs, the bounds and the timing are wgbench's own: see docs/method.md and docs/backends.md.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

try:
    import torch
except ImportError:
    sys.exit("error: this needs PyTorch; run it with a Python that has `torch` installed")
from torch import Tensor
from torch_workloads import OPERATIONS, Row, Work

DTYPES = {"f32": torch.float32, "tf32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}
# Probes of the device, which PyTorch has no operation for.
SYNTHETIC = ("peak", "subnormal", "divergence")
# A row has these keys only if its workload differs from the plain one, which must not be timed under its id.
UNSUPPORTED_KEYS = (
    *("weights", "mix", "window", "soft_cap", "v_head_dim", "experts", "query_scalar", "local_rope_theta"),
    *("kv_type", "delta_heads", "except", "residual_scale", "layer_inputs"),
    *("sliding_window", "rope_scaling", "rotary_dim", "activations"),
)
SUPPORTED_VALUES = {"family": ("llama", "gpt2"), "activation": ("silu", "gelu")}
# What a row shares with the one that it stands beside.
SHARED = ("id", "op", "shape", "dtype", "acc", "out_dtype", "seed", "input_range", "cache")
# As in src/plan/mod.rs: small inputs rotate through this much memory, on a GPU and on a processor.
ROTATION_BYTES, CPU_ROTATION_BYTES, MAX_COPIES = 512 << 20, 4 << 20, 2048
# As in src/measure/: a sample's length, its most launches, and Student's t for ten blocks.
SAMPLE_MS, MAX_REPEATS, BLOCKS, STUDENT_T = 10.0, 4096, 10, 2.262


class Refusal(Exception):
    """Something that cannot be done, and why."""


# Kernels that run only where no other does.
LAST_RESORTS = {"math"}


def mix(x: Tensor) -> Tensor:
    """The hash of src/workload/input.rs, on 32-bit values held in int64."""
    x = ((x ^ (x >> 16)) * 0x7FEB352D) & 0xFFFFFFFF
    x = ((x ^ (x >> 15)) * (0x846CA68B - (1 << 32))) & 0xFFFFFFFF
    return x ^ (x >> 16)


def uniform(row: Row, device: torch.device, name: str, shape: Sequence[int], spread: float | None = None) -> Tensor:
    key = torch.tensor(0x9E3779B9)
    for byte in int(row["seed"]).to_bytes(8, "little") + name.encode():
        key = mix(key ^ byte)
    rows = mix(torch.arange(math.prod(shape[:-1]), device=device) ^ int(key))
    cols = mix(torch.arange(shape[-1], device=device))
    values = torch.empty(len(rows), len(cols), dtype=DTYPES[row["dtype"]], device=device)
    band = max(1, (1 << 24) // len(cols))
    for start in range(0, len(rows), band):
        hashes = mix((rows[start : start + band, None] + cols) & 0xFFFFFFFF)
        values[start : start + band] = (
            ((hashes >> 8 | 1) - (1 << 23)).float() / (1 << 23) * (spread or row["input_range"])
        )
    return values.view(*shape)


def error_of(output: Tensor, answer: Tensor, by_row: bool) -> float:
    squares = answer.square()
    scale = (squares.mean(-1, keepdim=True) if by_row else squares.mean()).sqrt().clamp(torch.finfo(output.dtype).tiny)
    return float(((output - answer).abs() / torch.maximum(answer.abs(), scale)).max())


class Sampler:
    """Runs a kernel back to back, through copies of its inputs. On a GPU a graph keeps Python out of the time."""

    def __init__(self, kernel: Callable[..., Tensor], copies: list[list[Tensor]], repeats: int) -> None:
        self.kernel, self.copies, self.repeats = kernel, copies, repeats
        self.graph = torch.cuda.CUDAGraph() if copies[0][0].is_cuda else None
        if self.graph:
            with torch.cuda.graph(self.graph):
                self.launch()

    def launch(self) -> None:
        for turn in range(self.repeats):
            self.output = self.kernel(*self.copies[turn % len(self.copies)])

    def take(self) -> float:
        if not self.graph:
            start = time.perf_counter()
            self.launch()
            return (time.perf_counter() - start) * 1e3 / self.repeats
        event: Any = torch.cuda.Event
        before, after = event(enable_timing=True), event(enable_timing=True)
        before.record()
        self.graph.replay()
        after.record()
        after.synchronize()
        return float(before.elapsed_time(after)) / self.repeats

    def take_for(self, seconds: float, least: int = 1) -> list[float]:
        samples: list[float] = []
        end = time.monotonic() + seconds
        while len(samples) < least or time.monotonic() < end:
            samples.append(self.take())
        return samples


def half_interval(samples: list[float]) -> float:
    edges = [block * len(samples) // BLOCKS for block in range(BLOCKS + 1)]
    medians = [statistics.median(samples[edges[block] : edges[block + 1]]) for block in range(BLOCKS)]
    return STUDENT_T * statistics.stdev(medians) / math.sqrt(BLOCKS)


def measure(kernel: Callable[..., Tensor], inputs: list[Tensor], cold: bool) -> tuple[Row, Tensor]:
    """The times, and what the last timed launch wrote."""
    on_gpu = inputs[0].is_cuda
    room = (ROTATION_BYTES if on_gpu else CPU_ROTATION_BYTES) // sum(x.nbytes for x in inputs) if cold else 1
    copies = [inputs]
    for _ in range(min(room, MAX_COPIES) - 1):
        copies.append([x.new_empty_strided(x.shape, x.stride()).copy_(x) for x in inputs])
    sampler = Sampler(kernel, copies, 1)
    for _ in range(2):
        repeats = math.ceil(SAMPLE_MS / max(min(sampler.take_for(0, 2)), 1e-6))
        sampler = Sampler(kernel, copies, min(max(repeats, len(copies)), MAX_REPEATS))

    # Warm up by time until the rate is flat, and go straight on to sampling.
    window = 0.25 if on_gpu else 0.01
    rates: list[float] = []
    while len(rates) < 4 or (len(rates) < 10 and abs(rates[-1] / rates[-2] - 1) > 0.01):
        rates.append(statistics.median(sampler.take_for(window)))
    start, samples = time.monotonic(), sampler.take_for(2 * window, BLOCKS)
    while True:
        windows, median, half = (time.monotonic() - start) / window, statistics.median(samples), half_interval(samples)
        precise = half <= (0.003 if windows < 16 else 0.01) * median
        if precise or windows >= 24:
            break
        samples += sampler.take_for(window)
    times = {"median_ms": median, "mean_ms": statistics.mean(samples), "min_ms": min(samples), "samples_ms": samples}
    interval = [max(median - half, min(samples) / 2), median + half]
    how = {"timer": "device" if on_gpu else "wall", "stopped_by": "precision" if precise else "budget"}
    return {**times, "ci95_ms": interval, **how}, sampler.output


def bound_of(row: Row, work: Work) -> float:
    """The record's own bound. A record without `typical_bound` gives one only for a row that was `ok`."""
    bound = row.get("typical_bound") or (row.get("error", {}).get("bound") if row["status"] == "ok" else None)
    if not isinstance(bound, float):
        raise Refusal("the record gives no error bound for this row; make it again with this wgbench")
    if work.steps:
        # wgbench checks each step alone. Here each step's rounding carries on into the next, as a random walk.
        roundoff = torch.finfo(torch.float16 if row["dtype"] == "tf32" else DTYPES[row["dtype"]]).eps / 2
        bound = (bound + 12 * roundoff) * math.sqrt(work.steps)
    return min(bound, 0.5)


def run_kernel(row: Row, work: Work, name: str, answer: Tensor) -> Row:
    times, output = measure(work.kernels[name], work.inputs, row["cache"] == "cold")
    error, bound = error_of(output, answer, work.by_row), bound_of(row, work)
    accuracy = {"error": {"value": error, "bound": bound} if math.isfinite(error) else {"bound": bound}}
    if not error <= bound:
        return {"status": "wrong", "reason": f"the worst element errs by {error:.1e}, past {bound:.1e}", **accuracy}
    moved, ms = sum(x.nbytes for x in (*work.inputs, output)), times["median_ms"]
    rates = {"tflops": work.flops / ms / 1e9, "gbps": moved / ms / 1e6, "intensity": work.flops / moved}
    for key, ops, size in (("tokens_per_s", ("ffn", "forward"), "seq"), ("images_per_s", ("conv2d",), None)):
        if row["op"] in ops:
            rates[key] = row["shape"]["batch"] * row["shape"].get(size, 1) * 1e3 / ms
    return {"status": "ok", **accuracy, **times, **rates}


def offers(work: Work, name: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            work.kernels[name](*work.inputs)
    except RuntimeError:
        if len(work.kernels) == 1:
            raise
        return False
    return True


def run_row(row: Row, device: torch.device) -> list[Row]:
    base = {key: row[key] for key in SHARED}
    base |= {"backend": "torch", "origin": "vendor", "portable": False, "params": {}, "warnings": []}
    try:
        if row["op"] not in OPERATIONS:
            raise Refusal(f"this script has no {row['op']}")
        if row["shape"].get("inputs", "random") != "random":
            raise Refusal("this script has random inputs only")
        if extra := next((key for key in UNSUPPORTED_KEYS if key in row["shape"]), None):
            raise Refusal(f"this script has no `{extra}`")
        is_other = any(row["shape"].get(key, known[0]) not in known for key, known in SUPPORTED_VALUES.items())
        if is_other and row["op"] != "gemm":
            raise Refusal("this script has the layers of Llama and GPT-2 only")
        if row["acc"] != "f32" or DTYPES[row["out_dtype"]] != DTYPES[row["dtype"]]:
            raise Refusal("PyTorch accumulates in f32, and gives an output of the inputs' type")
        torch.set_float32_matmul_precision("high" if row["dtype"] == "tf32" else "highest")
        torch.backends.cudnn.allow_tf32 = row["dtype"] == "tf32"
        work = OPERATIONS[row["op"]](row, partial(uniform, row, device))
        names = [name for name in work.kernels if name not in LAST_RESORTS and offers(work, name)]
        answer = work.exact(*(x.double() for x in work.inputs))
        names = names or [name for name in work.kernels if name in LAST_RESORTS]
        return [{**base, "kernel": name, **run_kernel(row, work, name, answer)} for name in names]
    except (Refusal, torch.cuda.OutOfMemoryError) as error:
        return [{**base, "status": "skipped", "reason": str(error).split("\n")[0]}]
    except RuntimeError as error:
        return [{**base, "status": "failed", "reason": str(error).split("\n")[0]}]


def find_device(device: Row) -> torch.device:
    """The record's own device, by its PCI address where both sides know one."""
    if device["kind"] == "software":
        return torch.device("cpu")
    for index in range(torch.cuda.device_count()):
        card: Any = torch.cuda.get_device_properties(index)
        if "pci" in device and hasattr(card, "pci_bus_id"):
            same = device["pci"].startswith(f"{card.pci_domain_id:04x}:{card.pci_bus_id:02x}:{card.pci_device_id:02x}")
        else:
            same = card.name in device["name"]
        if same:
            torch.cuda.set_device(index)
            return torch.device("cuda", index)
    raise Refusal(f"PyTorch {torch.__version__} does not see {device['name']}; run this where the record was made")


def read(path: Path) -> tuple[Row, list[Row]]:
    """The record, and a row for each of its workloads."""
    try:
        record = json.loads(path.read_text(encoding="utf-8-sig"))
        if record["format"] != 1 or not {"name", "kind"} <= record["device"].keys():
            raise Refusal(f"{path} is not a wgbench record of format 1")
        rows = [row for row in record["results"] if row["op"] not in SYNTHETIC and row.get("backend") != "torch"]
        rows = rows or [row for row in record["results"] if row["op"] not in SYNTHETIC]
        workloads: dict[str, Row] = {}
        for row in rows:
            name = repr([row[key] for key in SHARED])
            if name not in workloads or row["status"] == "ok":
                workloads[name] = row
        return record, list(workloads.values())
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise Refusal(f"{path} is not a whole wgbench record ({error!r:.100}); give one that a run saved") from error


def save(path: Path, record: Row) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_text(json.dumps(record, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
        draft.replace(path)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from error


def run(source: Path, output: Path, append: bool) -> int:
    record, rows = read(source)
    device = find_device(record["device"])
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    record["host"] = {**record.get("host", {}), "torch": torch.__version__}
    kept = [row for row in record["results"] if append and row.get("backend") != "torch"]
    if not append:
        record["timestamp"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    results: list[Row] = []
    for row in rows:
        for result in run_row(row, device):
            figure = f"{result['tflops']:.4g} TFLOPS" if "tflops" in result else result["reason"]
            print(f"{result['id']:60} {result.get('kernel', '-'):10} {result['status']:8} {figure}", flush=True)
            results.append(result)
        save(output, {**record, "results": kept + results})
    print(f"saved {output}" if results else f"{source} has no rows")
    return int(any(result["status"] in ("wrong", "failed") for result in results))


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path, metavar="RECORD", help="a record that wgbench saved on this machine")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("-o", "--output", type=Path, metavar="FILE", help="default: RECORD, with -torch in its name")
    where.add_argument("--append", action="store_true", help="add the rows to RECORD, replacing earlier torch rows")
    args = parser.parse_args(argv)
    beside = args.record.parent / f"{args.record.stem}-torch.json"
    try:
        if args.output and args.output.resolve() == args.record.resolve():
            raise Refusal("-o would replace RECORD's own rows; use --append")
        return run(args.record, args.record if args.append else args.output or beside, args.append)
    except Refusal as error:
        print(f"error: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
