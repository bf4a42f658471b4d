"""Reading the heads of any RoPE model, scoring them, and intervening on them."""

from ropeproof.verify.heads.export import export_head
from ropeproof.verify.heads.plots import plot_head, plot_map, plot_plane_use, plot_scores
from ropeproof.verify.heads.profiles import HeadProfile, profile
from ropeproof.verify.heads.reader import HeadReader, intervene
from ropeproof.verify.heads.scores import score
from ropeproof.verify.heads.surveys import plane_amplitudes, plane_weights, survey
from ropeproof.verify.inputs.files import read_inputs
from ropeproof.verify.inputs.tokens import Input
from ropeproof.verify.models.adapter import adapt
from ropeproof.verify.models.configs import rope_of_config
from ropeproof.verify.models.layers import Layer

__all__ = [
    "HeadProfile",
    "HeadReader",
    "Input",
    "Layer",
    "adapt",
    "export_head",
    "intervene",
    "plane_amplitudes",
    "plane_weights",
    "plot_head",
    "plot_map",
    "plot_plane_use",
    "plot_scores",
    "profile",
    "read_inputs",
    "rope_of_config",
    "score",
    "survey",
]
