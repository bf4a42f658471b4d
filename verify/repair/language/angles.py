"""The angles of a repaired model. They are the same at every length."""

import math

import numpy as np

from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.settings import far_factor, trained_length
from ropeproof.verify.serving.configs import ORIGINAL, Parameters, far_gain, far_part

SPARE = 1.5
"""Planes are slowed by this much more than the context grows, since models are weak at its end."""


def trained_context(model: LongModel) -> int:
    """Angles that depend on the length are taken as they are on short inputs."""
    return model.stated_length if model.is_static else trained_length(model.model.config)


def slower_rope(model: LongModel, longest: int) -> Parameters:
    """Only the planes that never came full circle are slowed. The rest have met every angle."""
    config, context = model.model.config, trained_context(model)
    kind, factor = far_part(config)["rope_type"], SPARE * longest / context
    gain = {"attention_factor": far_gain(config)}
    if kind in ("linear", "llama3", "yarn"):
        return {"factor": factor * far_factor(config)} | (gain if kind == "yarn" else {})
    common = {"factor": factor, ORIGINAL: context} | gain
    if kind != "longrope" and config.model_type != "phi3":
        return {"rope_type": "yarn", "beta_fast": 1.0, "beta_slow": 0.99} | common
    own = max(model.layers(1).values(), key=lambda turning: turning.reach).rope.radians
    plain = model.under({"rope_type": "default"}).far_rope.radians
    factors = (plain / own * np.where(own * context < math.tau, factor, 1)).round(6).tolist()
    return {"rope_type": "longrope", "short_factor": factors, "long_factor": factors} | common
