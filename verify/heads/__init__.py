"""Reading the heads of any RoPE model, scoring them, and intervening on them."""

from ropeproof.verify.heads.adapter import adapt
from ropeproof.verify.heads.export import Exported, export_head, task_target
from ropeproof.verify.heads.far_positions import check_reach
from ropeproof.verify.heads.input_files import read_inputs, read_passages
from ropeproof.verify.heads.inputs import (
    MAX_INPUT_LENGTH,
    TOKENS_PER_READ,
    Input,
    Inputs,
    Tokenizer,
    as_inputs,
    batches,
    checked_ids,
    common_ids,
    encode,
    encode_bare,
    longest_input,
    own_tokenizer,
    vocabulary_size,
)
from ropeproof.verify.heads.layers import Layer
from ropeproof.verify.heads.plots import (
    plot_head,
    plot_head_planes,
    plot_map,
    plot_plane_use,
    plot_scores,
)
from ropeproof.verify.heads.profiles import (
    GAMMA,
    HeadProfile,
    Kind,
    Positions,
    one_profile,
    profile,
)
from ropeproof.verify.heads.reader import HeadReader, Readable, intervene, unwrapped
from ropeproof.verify.heads.scores import Scores, score
from ropeproof.verify.heads.self_check import Layout
from ropeproof.verify.heads.sharing import in_shares, useful_processes
from ropeproof.verify.heads.surveys import (
    Tally,
    plane_amplitudes,
    plane_weights,
    profiles_of,
    summed_amplitudes,
    survey,
)
from ropeproof.verify.models import rope_of_config

__all__ = [
    "GAMMA",
    "MAX_INPUT_LENGTH",
    "TOKENS_PER_READ",
    "Exported",
    "HeadProfile",
    "HeadReader",
    "Input",
    "Inputs",
    "Kind",
    "Layer",
    "Layout",
    "Positions",
    "Readable",
    "Scores",
    "Tally",
    "Tokenizer",
    "adapt",
    "as_inputs",
    "batches",
    "check_reach",
    "checked_ids",
    "common_ids",
    "encode",
    "encode_bare",
    "export_head",
    "in_shares",
    "intervene",
    "longest_input",
    "one_profile",
    "own_tokenizer",
    "plane_amplitudes",
    "plane_weights",
    "plot_head",
    "plot_head_planes",
    "plot_map",
    "plot_plane_use",
    "plot_scores",
    "profile",
    "profiles_of",
    "read_inputs",
    "read_passages",
    "rope_of_config",
    "score",
    "summed_amplitudes",
    "survey",
    "task_target",
    "unwrapped",
    "useful_processes",
    "vocabulary_size",
]
