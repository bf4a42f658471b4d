"""The angles of a repaired model. They are the same at every length."""

import math

import numpy as np

from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.settings import far_factor, trained_length
from ropeproof.verify.serving.configs import ORIGINAL, Parameters, far_gain, far_part

SPARE, CIRCLES = 4, 2
"""A head without a still half must match tokens in slow planes. Those that made fewer `CIRCLES`
in the trained context are then slowed by `SPARE` times more than the context grows."""


def trained_context(model: LongModel) -> int:
    """Angles that depend on the length are taken as they are on short inputs."""
    return model.stated_length if model.is_static else trained_length(model.model.config)


def has_still_half(model: LongModel) -> bool:
    """Whether RoPE leaves half of a head alone, in which it matches tokens at any distance."""
    turning = model.furthest_seeing(1)
    return 2 * len(turning.rotated) <= len(turning.order)


def slower_rope(model: LongModel, longest: int) -> Parameters:
    """Only the slowest planes are slowed. The rest have met every angle."""
    config, context = model.model.config, trained_context(model)
    kind = far_part(config)["rope_type"]
    spare, circles = (1, 1) if has_still_half(model) or kind == "linear" else (SPARE, CIRCLES)
    factor = spare * longest / context
    gain = {"attention_factor": far_gain(config)}
    if kind in ("linear", "llama3", "yarn"):
        return {"factor": factor * far_factor(config)} | (gain if kind == "yarn" else {})
    common = {"factor": factor, ORIGINAL: context} | gain
    if kind != "longrope" and config.model_type != "phi3":
        edge = {"beta_fast": float(circles), "beta_slow": 0.99 * circles}
        return {"rope_type": "yarn"} | edge | common
    own = model.furthest_seeing(1).rope.radians
    plain = model.under({"rope_type": "default"}).far_rope.radians
    is_slow = own * context < circles * math.tau
    factors = (plain / own * np.where(is_slow, factor, 1)).round(6).tolist()
    return {"rope_type": "longrope", "short_factor": factors, "long_factor": factors} | common
