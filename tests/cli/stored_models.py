"""Saves small models as `transformers` does, and prints what it makes of them, as JSON."""

import json
import math
import pathlib

import tokenizers
import torch
import transformers

SIZES = {"hidden_size": 64, "intermediate_size": 96, "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 50}
GROUPED = SIZES | {"num_key_value_heads": 2, "bos_token_id": 0, "eos_token_id": None, "pad_token_id": None}
HYBRID = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 1, "linear_num_value_heads": 2}
HYBRID |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8, "num_experts": 4, "num_experts_per_tok": 2}
HYBRID |= {"moe_intermediate_size": 16, "shared_expert_intermediate_size": 16}
CONFIGS = {
    "llama": transformers.LlamaConfig(**GROUPED),
    "gpt2": transformers.GPT2Config(n_embd=32, n_head=4, n_layer=1, vocab_size=50, bos_token_id=0, eos_token_id=None),
    "gemma3": transformers.Gemma3TextConfig(**GROUPED, head_dim=16, sliding_window=4, sliding_window_pattern=2),
    "qwen3_5_moe": transformers.Qwen3_5MoeTextConfig(**GROUPED, **HYBRID, head_dim=16),
}
PROMPT, GENERATED, WINDOW = [3, 14, 15, 9, 26, 5], 5, 8


def perplexity(model: torch.nn.Module, tokens: torch.Tensor) -> float:
    windows = [window[None] for window in tokens.split(WINDOW)]
    total = sum(model(window, labels=window).loss.item() * (window.numel() - 1) for window in windows)
    return math.exp(total / (len(tokens) - len(windows)))


torch.manual_seed(0)
torch.set_grad_enabled(False)
scored, expected = torch.randint(50, (21,)), {}
pathlib.Path("text.txt").write_text("\ufeff" + " ".join(f"w{token}" for token in scored) + "\r\n", encoding="utf-8")
words = tokenizers.Tokenizer(
    tokenizers.models.WordPiece({f"w{number}": number for number in range(50)}, unk_token="w0")
)
words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
words.decoder = tokenizers.decoders.WordPiece()
for name, config in CONFIGS.items():
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for weight in model.parameters():
        weight += 0.2 * torch.randn_like(weight)
    model.save_pretrained(name, max_shard_size="100KB" if name == "llama" else "1GB")
    words.save(f"{name}/tokenizer.json")
    tokens = list(PROMPT)
    for _ in range(GENERATED):
        tokens.append(model(torch.tensor([tokens])).logits[0, -1].argmax().item())
    expected[name] = {"tokens": tokens[len(PROMPT) :], "perplexity": perplexity(model, scored)}
    if name == "llama":
        model.model.layers[1].mlp.up_proj.weight *= 30_000
        model.save_pretrained("overflowing")
print(json.dumps(expected))

# In its second layer, one output takes two equal channels with huge weights that cancel, and one head has huge scores.
model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**CONFIGS["gpt2"].to_dict() | {"n_layer": 2}))
for weight in model.parameters():
    weight += 0.2 * torch.randn_like(weight)
layer = model.transformer.h[1]
for weight in layer.mlp.c_fc.parameters():
    weight[..., -1] = weight[..., 0]
layer.mlp.c_proj.weight[[0, -1], 14] = torch.tensor([123456.0, -123456.0])
layer.attn.c_attn.weight[:, 32 + 8] = 0
layer.attn.c_attn.bias[[8, 32 + 8]] = 300
model.save_pretrained("outlying")
