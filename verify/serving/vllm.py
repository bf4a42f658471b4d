"""Serving with vLLM, as read in the source of 0.36.0."""

import json
import math
import shlex
from pathlib import Path

from transformers import PreTrainedConfig

from ropeproof.verify.serving.configs import (
    ORIGINAL,
    far_gain,
    far_part,
    parts,
    served_config,
    why_unchecked,
)

_BY_TRANSFORMERS = ("llama", "gpt_neox", "qwen2", "phi3")
"""It runs these with transformers' own table of angles."""
_BY_ITSELF = ("mistral", "qwen3", "gemma3", "gemma3_text")
_GAIN_KEYS = {"yarn": ("attention_factor",), "longrope": ("short_mscale", "long_mscale")}
"""Its own LongRoPE ignores `attention_factor`."""


def objection(config: PreTrainedConfig, length: int) -> str | None:
    if why := why_unchecked(config, config.model_type in _BY_TRANSFORMERS + _BY_ITSELF):
        return why
    for part in parts(served_config(config, length)) if config.model_type in _BY_ITSELF else ():
        if part["rope_type"] == "yarn" and (end := part[ORIGINAL] * part["factor"]) <= length - 1:
            return f"its table of YaRN's angles ends at {math.ceil(end):,} tokens"
    return None


def command(
    folder: Path, length: int, config: PreTrainedConfig, held: PreTrainedConfig, dtype: str
) -> str:
    """It would run a float32 model in 16 bits, unless it is told."""
    words = ["vllm", "serve", str(folder), "--max-model-len", str(length), "--dtype", dtype]
    if config is not held or far_part(config)["rope_type"] == "longrope":
        text = (served := served_config(config, length)).get_text_config()
        part = far_part(served)
        part |= dict.fromkeys(_GAIN_KEYS.get(part["rope_type"], ()), far_gain(served))
        overrides = {"rope_parameters": text.rope_parameters}
        nested = overrides if text is served else {"text_config": overrides}
        words += ["--hf-overrides", json.dumps(nested, separators=(",", ":"))]
    return shlex.join(words)
