"""The two bounds of the stack's own, against float32 on inputs where rounding is all there is."""

import pytest
import torch
from torch.nn import functional
from transformers.models.gptj.modeling_gptj import apply_rotary_pos_emb, create_sinusoidal_positions

from ropeproof.verify.certificate_checker.intervals import Interval
from ropeproof.verify.certificate_checker.logits import Rotation
from ropeproof.verify.certificate_checker.weights import Linear, Norm, Normed


def exact(tensor):
    return tensor.double().numpy()


@pytest.mark.parametrize("cancelling", [False, True])
def test_reading_encloses_layer_norm_and_a_linear_map(cancelling):
    torch.manual_seed(0)
    x, weight, bias = torch.randn(500, 8), torch.randn(6, 8), torch.randn(6)
    gain, shift = torch.randn(2, 8)
    if cancelling:  # large terms with a sum near zero, where the factor's error hides nothing
        x[:, :2] = 1000 + 0.001 * x[:, :2]
        weight[:, 1], weight[:, 2:], gain[1] = -weight[:, 0], 0, gain[0]
    real = functional.linear(functional.layer_norm(x, [8], gain, shift, 1e-5), weight, bias)
    normed = Normed.of(Norm(exact(gain), exact(shift), 1e-5), Interval.of(exact(x)))
    bounds = normed.read(Linear(exact(weight), exact(bias)))
    assert bounds.contains(exact(real)).all()
    assert bounds.radius.max() < (1e-4 if cancelling else 1e-3)


@pytest.mark.parametrize("radius", [0, 0.01])
@pytest.mark.parametrize(("rotary_dim", "width"), [(2, 2), (6, 6), (6, 9)])
def test_products_enclose_the_models_own_at_every_distance(rotary_dim, width, radius):
    length = 16384
    torch.manual_seed(0)
    centres = torch.randn(2, width)
    corners = centres[:, None] + 0.99 * radius * torch.randn(2, length, width).sign()
    sin, cos = create_sinusoidal_positions(length, rotary_dim)[None].chunk(2, -1)
    turned = apply_rotary_pos_emb(corners[:, :, None, :rotary_dim], sin, cos)[:, :, 0]
    queries, keys = torch.cat([turned, corners[..., rotary_dim:]], -1)

    boxes = (Interval.of(exact(centre[None])).widened(radius) for centre in centres)
    (bounds,) = Rotation.of(rotary_dim, length).products(*boxes)
    for position in (5, 9000, length - 1):
        real = exact(keys[: position + 1] @ queries[position])[::-1]
        assert bounds[0, : position + 1].contains(real).all()
    assert bounds.radius.max() < 0.01 + 30 * radius
