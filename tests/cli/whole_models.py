"""`configs` saves a small model of each family and prints the runs for them; `compare` loads those runs' dumps."""

import sys

import torch
import transformers
from safetensors.torch import load_file, save_file

SIZES = {"hidden_size": 32, "intermediate_size": 40, "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 50}
SIZES |= {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
GROUPED = SIZES | {"num_key_value_heads": 2}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LONG = {"rope_type": "longrope", "short_factor": [1.0, 1.5, 2.0], "long_factor": [2.0, 3.0, 5.0]}
GEMMA = GROUPED | {"head_dim": 12, "sliding_window": 4, "query_pre_attn_scalar": 20}
CONFIGS = {
    "llama": transformers.LlamaConfig(
        **GROUPED, mlp_bias=True, rope_scaling=LLAMA3 | {"original_max_position_embeddings": 100}
    ),
    "mistral": transformers.MistralConfig(**GROUPED, sliding_window=5),
    "qwen2": transformers.Qwen2Config(
        **GROUPED, tie_word_embeddings=True, max_position_embeddings=256, rope_scaling=YARN
    ),
    "qwen3": transformers.Qwen3Config(**GROUPED, head_dim=12),
    "phi3": transformers.Phi3Config(
        **GROUPED, partial_rotary_factor=0.75, original_max_position_embeddings=8, rope_scaling=LONG
    ),
    "gemma2": transformers.Gemma2Config(**GEMMA, attn_logit_softcapping=2.0, final_logit_softcapping=3.0),
    "gemma3": transformers.Gemma3TextConfig(
        **GEMMA, sliding_window_pattern=2, rope_scaling={"rope_type": "linear", "factor": 8.0}
    ),
    "mixtral": transformers.MixtralConfig(**GROUPED, num_local_experts=4),
    "qwen3_moe": transformers.Qwen3MoeConfig(**GROUPED, num_experts=6, num_experts_per_tok=3, moe_intermediate_size=24),
    "gpt2": transformers.GPT2Config(n_embd=32, n_head=4, n_layer=2, vocab_size=50, bos_token_id=0, eos_token_id=0),
    "bert": transformers.BertConfig(**SIZES),
}
RUNS = [(name, "--batch 2 --prompt 11") for name in CONFIGS]
RUNS += [("gemma3", "--batch 2 --prompt 0 --generate 9"), ("gpt2", "--prompt 0 --generate 9")]
RUNS += [("mixtral", "--prompt 0 --generate 5")]

torch.set_grad_enabled(False)
for number, (name, flags) in enumerate(RUNS):
    if sys.argv[1] == "configs":
        CONFIGS[name].save_pretrained(name)
        print(f"model {name}/config.json {flags} --dump {number}.safetensors")
        continue
    tensors = load_file(f"{number}.safetensors")
    tokens, logits = tensors.pop("tokens"), tensors.pop("logits")
    save_file(tensors, f"{name}/model.safetensors", {"format": "pt"})
    kind = transformers.AutoModelForMaskedLM if name == "bert" else transformers.AutoModelForCausalLM
    model, loading = kind.from_pretrained(name, attn_implementation="eager", output_loading_info=True)
    assert not any(loading.values()), (name, loading)
    expected = model.eval()(tokens).logits
    torch.testing.assert_close(logits, expected[:, -1], rtol=2e-4, atol=2e-4, msg=lambda text: f"{name}: {text}")  # noqa: B023
    if "--generate" in flags:
        assert tokens[:, 1:].tolist() == expected[:, :-1].argmax(-1).tolist(), name
    print(f"{name} agrees")
