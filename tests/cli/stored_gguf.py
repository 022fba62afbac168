"""Makes a split GGUF model in Q8_0 of the folder `llama`, and the folder `decoded` of the same values in f32."""

import pathlib
import shutil

import gguf
from safetensors.numpy import load_file, save_file

HEADS = {"q_proj": 4, "k_proj": 2}
Q8_0 = gguf.GGMLQuantizationType.Q8_0

weights = {}
for part in pathlib.Path("llama").glob("*.safetensors"):
    weights |= load_file(part)
writer = gguf.GGUFWriter("llama.gguf", "llama", split_max_tensors=12)
writer.add_embedding_length(64)
writer.add_feed_forward_length(96)
writer.add_block_count(2)
writer.add_head_count(4)
writer.add_head_count_kv(2)
writer.add_tokenizer_model("rwkv")
writer.add_token_list([f"w{number}" for number in range(50)])
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 2)
for name, values in weights.items():
    stored, kind = values, None
    if values.ndim == 2:
        stored, kind = gguf.quantize(values, Q8_0), Q8_0
        weights[name] = gguf.dequantize(stored, Q8_0)
    # GGUF has the two rows of each of RoPE's pairs side by side.
    if heads := HEADS.get(name.split(".")[-2]):
        stored = stored.reshape(heads, 2, -1, stored.shape[1]).swapaxes(1, 2).reshape(stored.shape)
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), stored, raw_dtype=kind)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
shutil.copytree("llama", "decoded", ignore=shutil.ignore_patterns("model*"))
save_file(weights, "decoded/model.safetensors")
