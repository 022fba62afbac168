"""`configs` saves small models and prints the wgbench runs for them; `compare` loads those runs' dumps."""

import json
import sys
from pathlib import Path

import torch
import torch_baseline
import transformers
from safetensors.torch import load_file

SIZES = {"hidden_size": 32, "intermediate_size": 40, "num_attention_heads": 4, "num_hidden_layers": 2}
TOKENS = {"vocab_size": 8, "bos_token_id": 0, "eos_token_id": 0}
CONFIGS = {
    "llama": transformers.LlamaConfig(**SIZES, **TOKENS, num_key_value_heads=2),
    "qwen2": transformers.Qwen2Config(**SIZES, **TOKENS, num_key_value_heads=1, rope_theta=1e6),
    "qwen3": transformers.Qwen3Config(**SIZES, **TOKENS, num_key_value_heads=2, head_dim=12),
    "gpt2": transformers.GPT2Config(n_embd=32, n_head=4, n_layer=2, **TOKENS),
}
PREFILL = "--batch 2 --seq 11"
RUNS = [
    ("ffn", "llama", PREFILL),
    ("ffn", "gpt2", PREFILL),
    ("forward", "llama", f"{PREFILL} --layers 2"),
    ("forward", "gpt2", f"{PREFILL} --layers 2"),
    ("forward", "qwen2", "--batch 2 --seq 3 --kv-seq 20 --layers 2"),
    ("forward", "qwen3", "--batch 2 --seq 1 --kv-seq 20 --layers 2"),
]


def output_of(op, name, tensors):
    model = transformers.AutoModel.from_config(CONFIGS[name]).eval()
    weights = {key: value for key, value in tensors.items() if key.startswith(("layers.", "h."))}
    missing, unexpected = model.load_state_dict(weights, strict=False)
    assert not unexpected, unexpected
    layers, x = model.h if name == "gpt2" else model.layers, tensors["x"]
    if op == "ffn":
        return layers[0].mlp(x)
    assert not [key for key in missing if key.startswith(("layers.", "h."))], missing
    # wgbench has the layers alone: no position embedding before them, and no norm after.
    model.norm = model.ln_f = torch.nn.Identity()
    if name == "gpt2":
        model.wpe.weight.zero_()
    cache = transformers.DynamicCache()
    past = tensors["cache.0.keys"].shape[1] - x.shape[1]
    for index in range(len(layers) if past else 0):
        parts = (tensors[f"cache.{index}.{part}"][:, :past] for part in ("keys", "values"))
        cache.update(*(p.unflatten(2, (CONFIGS[name].num_key_value_heads, -1)).transpose(1, 2) for p in parts), index)
    return model(inputs_embeds=x, past_key_values=cache).last_hidden_state


torch.set_grad_enabled(False)
for number, (op, name, flags) in enumerate(RUNS):
    if sys.argv[1] == "configs":
        CONFIGS[name].save_pretrained(name)
        print(f"{op} --model {name}/config.json {flags} --dump {number}.safetensors -o {number}.json")
        continue
    tensors = load_file(f"{number}.safetensors")
    torch.testing.assert_close(tensors["y"], output_of(op, name, tensors), rtol=1e-4, atol=1e-4)
    # The PyTorch baseline must run the same model on the same inputs.
    row = json.loads(Path(f"{number}.json").read_text())["results"][0]
    work = torch_baseline.OPERATIONS[op](row, torch_baseline.partial(torch_baseline.uniform, row, torch.device("cpu")))
    torch.testing.assert_close(tensors["y"], work.kernels["eager"](*work.inputs), rtol=1e-4, atol=1e-4)
    print(f"{op} {name} agrees")
