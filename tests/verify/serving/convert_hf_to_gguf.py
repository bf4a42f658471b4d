"""Stands in for llama.cpp's converter, which no package ships, on a small Llama.

Like the real one, it writes Llama 3's scaling as a factor for each plane. It writes nothing else
of the RoPE, so the printed flags must do the rest.
"""

import json
from argparse import ArgumentParser
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import load_file

parser = ArgumentParser()
parser.add_argument("folder", type=Path)
parser.add_argument("--outtype", choices=["f32"])
parser.add_argument("--outfile")
given = parser.parse_args()
config = json.loads((given.folder / "config.json").read_text())
rope, width = config["rope_parameters"], config["head_dim"]

writer = gguf.GGUFWriter(given.outfile, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_tokenizer_model("llama")
writer.add_eos_token_id(config["eos_token_id"])
writer.add_token_list(["<0x0A>", *(f"t{index}" for index in range(1, config["vocab_size"]))])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, weight in load_file(given.folder / "model.safetensors").items():
    if "q_proj" in name or "k_proj" in name:  # a plane's two dimensions become neighbours
        halves = weight.reshape(-1, 2, width // 2, weight.shape[-1])
        weight = halves.swapaxes(1, 2).reshape(weight.shape)
    writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight)
if rope["rope_type"] == "llama3":
    angles = rope["rope_theta"] ** (-np.arange(0, width, 2) / width)
    turns = angles * config["original_max_position_embeddings"] / (2 * np.pi)
    ends = rope["low_freq_factor"], rope["high_freq_factor"]
    speeds = np.interp(turns, ends, [1 / rope["factor"], 1])
    writer.add_tensor("rope_freqs.weight", (1 / speeds).astype(np.float32))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
