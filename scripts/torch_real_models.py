#!/usr/bin/env python3
"""Fetches three small models, and holds what wgbench makes of their real weights against `transformers`.

Usage: torch_real_models.py WGBENCH [FILE.gguf ...]
Each GGUF file is a quantisation of SmolLM2-135M-Instruct, and needs the package gguf. No test runs this script.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

PROMPT, GENERATED, WINDOW = "The three largest cities of Europe are", 32, 128
PAGE = Path(__file__).parent.parent / "LICENSE-MIT"
SMOLLM2, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def fetched(name: str) -> str:
    return str(snapshot_download(name, allow_patterns=["*.json", "model.safetensors"]))


def rows(model: str, *flags: object) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.argv[1], "model", model, *flags, "--iters", 1, "--json", "-o", Path(folder) / "record.json"]
        ran = subprocess.run([str(word) for word in command], check=True, stdout=subprocess.PIPE)
    return list(json.loads(ran.stdout)["results"])


def perplexity(model: Any, tokenizer: Any) -> float:  # noqa: ANN401
    tokens = torch.tensor(tokenizer(PAGE.read_text(encoding="utf-8")).input_ids)
    windows = [window[None] for window in torch.split(tokens, WINDOW) if len(window) > 1]
    total = sum(model(window, labels=window).loss.item() * (window.numel() - 1) for window in windows)
    return math.exp(total / sum(window.numel() - 1 for window in windows))


def is_near(name: str, ours: float, theirs: float, share: float) -> bool:
    print(f"{name}: perplexity {ours:.4f}, and {theirs:.4f} in transformers")
    return abs(ours / theirs - 1) <= share


def check_folder(name: str) -> bool:
    folder = fetched(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids
    expected = model.generate(prompt, max_new_tokens=GENERATED, do_sample=False)[0, prompt.numel() :].tolist()
    flags = ["--text", PROMPT, "--generate", GENERATED, "--perplexity", PAGE, "--prompt", WINDOW]
    read, written = rows(folder, "--dtype", "f32", *flags)
    is_same = bool(written["generated_tokens"] == expected)
    print(f"{name}: {'the same' if is_same else 'OTHER'} tokens: {written['generated_text']!r}")
    return is_near(name, read["perplexity"], perplexity(model, tokenizer), 0.001) and is_same


def check_gguf(file: Path) -> bool:
    model = transformers.AutoModelForCausalLM.from_pretrained(file.parent, gguf_file=file.name, dtype=torch.float32)
    expected = perplexity(model, transformers.AutoTokenizer.from_pretrained(fetched(SMOLLM2)))
    read = rows(str(file), "--perplexity", PAGE, "--prompt", WINDOW, "--generate", 0)[0]
    return is_near(file.name, read["perplexity"], expected, 0.005)


def check_embedding() -> bool:
    folder = fetched(MINILM)
    tokens = transformers.AutoTokenizer.from_pretrained(folder)(PROMPT, return_tensors="pt")
    expected = transformers.AutoModel.from_pretrained(folder)(**tokens).last_hidden_state
    with tempfile.TemporaryDirectory() as scratch:
        rows(folder, "--dtype", "f32", "--text", PROMPT, "--dump", f"{scratch}/dump.safetensors")
        largest = (load_file(f"{scratch}/dump.safetensors")["hidden"] - expected).abs().max().item()
    print(f"{MINILM}: the embeddings differ by {largest:.1e} at most")
    return bool(largest < 1e-4)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    verdicts = [check_embedding(), check_folder(SMOLLM2), check_folder(GPT2)]
    verdicts += [check_gguf(Path(file).absolute()) for file in sys.argv[2:]]
    sys.exit(not all(verdicts))
