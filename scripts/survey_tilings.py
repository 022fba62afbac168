#!/usr/bin/env python3
"""Times the listed tilings of the GEMM and attention kernels on a spread of shapes, for scripts/fit_costs.py.

Usage: survey_tilings.py WGBENCH scripts/surveys/DEVICE.jsonl [SECONDS_TO_COMPILE]

Compiling takes far longer than timing, so a process for each core compiles its share, and then each has the GPU in
turn. The steps take about 40 GB of the GPU's memory together; with less, give it fewer seconds.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory


def gemm(dtype: str, sizes: str, rest: str) -> list[str]:
    """A line for each of `sizes`, which are written as MxNxK."""
    shapes = (size.split("x") for size in sizes.split())
    return [f"gemm/{dtype}/m={m},n={n},k={k}{rest}" for m, n, k in shapes]


def attention(dtype: str, shapes: list[tuple[int, int, int, int, int, int, bool]], kernel: str) -> list[str]:
    names = ("batch", "heads", "kv_heads", "seq", "kv_seq", "head_dim", "causal")
    fields = (",".join(f"{name}={json.dumps(value)}" for name, value in zip(names, shape)) for shape in shapes)
    return [f"attention/{dtype}/{it} {kernel}" for it in fields]


PROMPTS = [
    (1, 32, 32, 2048, 2048, 128, False),
    (1, 32, 32, 2048, 2048, 64, False),
    (1, 32, 8, 512, 512, 128, True),
    (1, 8, 8, 256, 256, 64, False),
    (1, 16, 16, 1024, 1024, 256, False),
    (32, 12, 12, 197, 197, 64, False),
    (1, 32, 32, 1024, 1024, 80, False),
    (1, 32, 8, 4096, 4096, 128, True),
    (1, 12, 12, 1024, 1024, 64, True),
    (1, 32, 32, 512, 512, 128, True),
    (1, 32, 32, 1024, 1024, 96, True),
    (2, 8, 8, 4096, 4096, 40, False),
    (1, 16, 16, 1024, 1024, 192, True),
    (1, 8, 4, 512, 512, 256, True),
    (1, 32, 8, 128, 8192, 128, True),
    (8, 12, 12, 512, 512, 32, False),
]
DECODING = [
    (1, 32, 8, 1, 8192, 128, False),
    (8, 32, 8, 1, 8192, 128, False),
    (1, 32, 8, 8, 8192, 128, False),
    (1, 32, 8, 1, 1024, 64, False),
    (1, 28, 4, 1, 32768, 128, False),
    (32, 32, 8, 1, 1024, 128, False),
    (4, 64, 8, 8, 4096, 128, False),
]
LAYERS = "512x14336x4096 16x14336x4096 128x4096x4096 32x4096x4096 64x14336x4096 512x4096x11008 16x4096x4096"
MORE_LAYERS = "128x14336x4096 32x14336x4096 512x2048x2048 256x4096x4096 8x2048x8192 64x3072x1024 512x12288x4096"
SQUARES = "256x256x256 1024x1024x1024 2048x2048x2048 512x512x512 1536x1536x1536"

# The first steps of every group come first, so that a survey which runs out of time still has some of each.
GROUPS = [
    gemm("f16", f"{LAYERS} {MORE_LAYERS} 1024x768x3072 1024x2304x768 200x1000x5000", ",trans_b=true coop"),
    gemm("f16", f"{SQUARES} 4096x4096x4096 768x768x768 128x128x8192 3000x3000x200", " coop"),
    gemm("f16", f"{LAYERS} {MORE_LAYERS} 512x4096x4096 512x22016x4096 512x1024x3072", ",weights=q4_0 coop"),
    attention("f16", PROMPTS, "flash-coop"),
    attention("f16", DECODING, "flash-coop"),
    gemm("f32", f"{SQUARES} 128x128x8192", " register")
    + gemm("f32", "32x4096x4096 128x4096x4096 16x14336x4096 512x3072x768", ",trans_b=true register"),
    gemm("f16", "512x4096x4096 32x14336x4096 512x2048x2048 128x4096x4096", ",weights=q4_0 register portable")
    + gemm("f16", "2048x2048x2048 512x512x512 64x4096x4096", " register portable"),
    attention("f32", PROMPTS[:7], "flash") + attention("f16", PROMPTS[:3], "flash portable"),
    gemm("f16", "768x768x32768", ",trans_a=true coop")
    + gemm("f16", "512x512x64 128x128x128", ",batch=96 coop")
    + ["conv2d/f16/batch=64,height=28,width=28,in_channels=128,out_channels=128,filter=3,padding=1 coop"]
    + gemm("bf16", "64x14336x4096 256x4096x4096 32x4096x4096 512x14336x4096", ",trans_b=true coop")
    + gemm("f16", "512x4096x4096 32x4096x4096", ",weights=q6_k coop")
    + gemm("f16", "512x4096x4096 16x14336x4096", ",weights=q4_k coop")
    + gemm("f16", "512x3072x1024 64x4096x4096", ",weights=q8_0 coop"),
]


def compile_steps(worker: subprocess.Popen[str], steps: Iterator[str], deadline: float) -> None:
    assert worker.stdin and worker.stdout
    while time.monotonic() < deadline and (step := next(steps, None)):
        print(step, file=worker.stdin, flush=True)
        worker.stdout.readline()


def record_of_peaks(wgbench: str) -> str:
    """A record of one line, with the device and its peaks, and no results."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "peaks.json")
        flags = ["--dtype", "f16", "--backend", "wgpu", "--no-tuned", "--iters", "1", "-o", str(path)]
        subprocess.run([wgbench, "gemm", "256", *flags], check=True, stdout=subprocess.DEVNULL)
        return json.dumps({**json.loads(path.read_text()), "results": []}, separators=(",", ":"))


def main(wgbench: str, output: str, seconds: str = "70") -> None:
    start = time.monotonic()
    steps = iter([step for some in zip_longest(*GROUPS) for step in some if step])
    # Only the first process finds the device cold.
    warm_ups = [1500] + [250] * (min(os.cpu_count() or 2, 16) - 1)
    commands = [[wgbench, "tilings", "--most", "64", "--warm-up", str(ms)] for ms in warm_ups]
    workers = [subprocess.Popen(it, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for it in commands]
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(lambda worker: compile_steps(worker, steps, start + float(seconds)), workers))
    print(f"compiled in {time.monotonic() - start:.0f} s, with {len(list(steps))} steps left out", flush=True)
    lines = "".join(worker.communicate()[0] for worker in workers)
    Path(output).write_text(record_of_peaks(wgbench) + "\n" + lines)
    print(f"done in {time.monotonic() - start:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
