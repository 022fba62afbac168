"""Writes a small Llama with a mix of types, by the format's own library."""

import gguf
import numpy as np

TYPES = gguf.GGMLQuantizationType
writer = gguf.GGUFWriter("mix.gguf", "llama")
writer.add_block_count(2)
writer.add_embedding_length(256)
writer.add_feed_forward_length(512)
writer.add_head_count(4)
writer.add_head_count_kv(2)
writer.add_rope_freq_base(5e5)
writer.add_layer_norm_rms_eps(1e-5)
writer.add_token_list([str(token) for token in range(40)])


def add(name, rows, cols, kind=TYPES.Q4_K):
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    writer.add_tensor(f"{name}.weight", np.zeros((rows, cols // weights * size), np.uint8), raw_dtype=kind)


add("token_embd", 40, 256)
add("output", 40, 256, TYPES.Q6_K)
for layer in range(2):
    add(f"blk.{layer}.attn_q", 256, 256)
    add(f"blk.{layer}.attn_k", 128, 256)
    add(f"blk.{layer}.attn_v", 128, 256, TYPES.Q6_K if layer else TYPES.Q4_K)
    add(f"blk.{layer}.attn_output", 256, 256)
    add(f"blk.{layer}.ffn_gate", 512, 256)
    add(f"blk.{layer}.ffn_up", 512, 256)
    add(f"blk.{layer}.ffn_down", 256, 512, TYPES.Q5_K)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
