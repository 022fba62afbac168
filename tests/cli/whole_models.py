"""`configs` saves a small model of each family and prints the runs for them; `compare` loads those runs' dumps.

Any further arguments are the names of the families to take.
"""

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
GRANITE = GROUPED | {"embedding_multiplier": 3.0, "residual_multiplier": 0.4, "attention_multiplier": 0.25}
GRANITE |= {"logits_scaling": 2.0}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 24}
DELTA = GROUPED | {"head_dim": 16, "layer_types": ["linear_attention", "full_attention"]}
DELTA |= {
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 12,
    "linear_value_head_dim": 20,
}
GEMMA4 = GROUPED | {"head_dim": 8, "global_head_dim": 16, "sliding_window": 4, "final_logit_softcapping": 3.0}
ALTERNATING = ["sliding_attention", "full_attention"]
MASKED = {"architectures": ["AnyForMaskedLM"]}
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
    "qwen3_moe": transformers.Qwen3MoeConfig(**GROUPED, **EXPERTS),
    "gpt2": transformers.GPT2Config(n_embd=32, n_head=4, n_layer=2, vocab_size=50, bos_token_id=0, eos_token_id=0),
    "bert": transformers.BertConfig(**SIZES, **MASKED),
    "smollm3": transformers.SmolLM3Config(**GROUPED, no_rope_layer_interval=2),
    "granite": transformers.GraniteConfig(**GRANITE),
    "granitemoe": transformers.GraniteMoeConfig(**GRANITE, num_local_experts=4),
    "ministral": transformers.MinistralConfig(**GROUPED, head_dim=8, sliding_window=5, layer_types=ALTERNATING[::-1]),
    "ministral3": transformers.Ministral3Config(**GROUPED, head_dim=8),
    "qwen2_moe": transformers.Qwen2MoeConfig(
        **GROUPED, **EXPERTS, shared_expert_intermediate_size=16, mlp_only_layers=[0]
    ),
    "qwen3_vl": transformers.Qwen3VLConfig(
        text_config=GROUPED | {"head_dim": 12, "rope_parameters": {"rope_type": "default", "mrope_section": [2, 2, 2]}}
    ),
    "qwen3_5": transformers.Qwen3_5TextConfig(**DELTA),
    "qwen3_5_moe": transformers.Qwen3_5MoeTextConfig(**DELTA, **EXPERTS, shared_expert_intermediate_size=16),
    "gemma4": transformers.Gemma4TextConfig(
        **GEMMA4 | {"num_hidden_layers": 4},
        layer_types=2 * ALTERNATING,
        num_kv_shared_layers=2,
        use_double_wide_mlp=True,
        hidden_size_per_layer_input=8,
        vocab_size_per_layer_input=50,
    ),
    "gemma4_moe": transformers.Gemma4TextConfig(
        **GEMMA4,
        layer_types=ALTERNATING,
        hidden_size_per_layer_input=0,
        attention_k_eq_v=True,
        num_global_key_value_heads=1,
        enable_moe_block=True,
        num_experts=6,
        top_k_experts=3,
        moe_intermediate_size=24,
    ),
    "gpt_oss": transformers.GptOssConfig(**GROUPED, head_dim=8, sliding_window=4, num_local_experts=6),
    "minilm": transformers.BertConfig(**SIZES, architectures=["BertModel"]),
    "distilbert": transformers.DistilBertConfig(dim=32, hidden_dim=40, n_heads=4, n_layers=2, vocab_size=50, **MASKED),
    "xlm_roberta": transformers.XLMRobertaConfig(**SIZES | {"pad_token_id": 1}, type_vocab_size=1, **MASKED),
    "modernbert": transformers.ModernBertConfig(**SIZES, local_attention=6, cls_token_id=0, sep_token_id=0, **MASKED),
}
# Two chunks, of which the first takes the chunked kernel through a whole chunk of its own and part of one.
PROMPTS = {"qwen3_5": "--prompt 47 --prompt-chunk 40", "gemma4": "--prompt 11 --prompt-chunk 6"}
GENERATING = {"gemma3": "--batch 2", "gpt2": "", "mixtral": "", "qwen3_5_moe": "--batch 2", "gemma4": "", "gpt_oss": ""}
RUNS = [(name, f"--batch 2 {PROMPTS.get(name, '--prompt 11')}") for name in CONFIGS]
RUNS += [(name, f"{batch} --prompt 0 --generate 9") for name, batch in GENERATING.items()]


def loaded(kind: type, name: str, **options: object) -> torch.nn.Module:
    """The model in the folder `name`, which must have all its weights there and no others."""
    model, loading = kind.from_pretrained(name, attn_implementation="eager", output_loading_info=True, **options)
    assert not any(loading.values()), (name, loading)
    return model.eval()


def expected_of(name: str, weights: dict[str, torch.Tensor], tokens: torch.Tensor) -> dict[str, torch.Tensor]:
    """What `transformers` makes of the `tokens`: the logits of each, and an encoder's hidden states."""
    # Qwen-VL's language model has no class with a head.
    head = weights.pop("lm_head.weight") if name == "qwen3_vl" else None
    save_file(weights, f"{name}/model.safetensors", {"format": "pt"})
    if head is not None:
        model = loaded(transformers.Qwen3VLTextModel, name, config=CONFIGS[name].text_config)
        return {"logits": model(tokens).last_hidden_state @ head.T}
    if name == "minilm":
        return {"hidden": loaded(transformers.AutoModel, name, add_pooling_layer=False)(tokens).last_hidden_state}
    if CONFIGS[name].architectures == MASKED["architectures"]:
        model = loaded(transformers.AutoModelForMaskedLM, name)
        return {"logits": model(tokens).logits, "hidden": model.base_model(tokens).last_hidden_state}
    return {"logits": loaded(transformers.AutoModelForCausalLM, name)(tokens).logits}


torch.set_grad_enabled(False)
for number, (name, flags) in enumerate(RUNS):
    if sys.argv[2:] and name not in sys.argv[2:]:
        continue
    if sys.argv[1] == "configs":
        CONFIGS[name].save_pretrained(name)
        print(f"model ./{name} {flags} --dump {number}.safetensors")
        continue
    tensors = load_file(f"{number}.safetensors")
    tokens = tensors.pop("tokens")
    results = {key: tensors.pop(key) for key in ("logits", "hidden") if key in tensors}
    expected = expected_of(name, tensors, tokens)
    if "--generate" in flags:
        assert tokens[:, 1:].tolist() == expected["logits"][:, :-1].argmax(-1).tolist(), name
    expected = {key: value[:, -1] if key == "logits" else value for key, value in expected.items()}
    torch.testing.assert_close(results, expected, rtol=2e-4, atol=2e-4, msg=lambda text: f"{name}: {text}")  # noqa: B023
    print(f"{name} agrees")
