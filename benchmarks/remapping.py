"""ReRoPE and Self-Extend: baselines that change no weight, and show far keys as nearer.

They need an attention function of their own, so no stock engine can serve them.
"""

import math

import torch

from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.context.passes import cached_passes
from ropeproof.verify.models.interception import intercepted


class Remapped(LongModel):
    """Keys within `window` keep their places. For the rest, `group` tokens share each place.

    That is Self-Extend (arXiv:2401.01325). With an infinite group it is ReRoPE, where all of them
    stand at the window's edge. `sharpen` multiplies the logits by log(n) / log(trained context).
    """

    def __init__(self, model, window, group=math.inf, sharpen=False):
        super().__init__(model)
        self.window, self.group, self.sharpen = window, group, sharpen

    def answers(self, text, endings, *_):
        with self.remapping():
            return cached_passes(self.model, text, endings)

    def remapping(self):
        return intercepted(self.model, self._attend, masked=False)

    def _attend(self, call, _):
        turning, window = self.layers(1)[call.module.layer_idx], self.window
        places = torch.arange(call.keys.shape[2], device=call.keys.device)
        own, queries = places[-call.queries.shape[2] :], call.queries
        if self.sharpen:
            gain = (own.log1p() / math.log(self.stated_length)).clamp(min=1)
            queries = queries * gain[:, None].to(queries.dtype)
        keys, values = (each.repeat_interleave(call.group, 1) for each in (call.keys, call.values))
        back = own[:, None] - places
        grouped, edge = (places // self.group).long(), window - int(window // self.group)
        far = (
            turning.moved(queries, grouped[own] + edge - own),
            turning.moved(keys, grouped - places),
        )
        first = max(0, int(own[0]) - window)
        near = queries, keys[:, :, first:], values[:, :, first:]
        attention = fused_attention if queries.is_cpu else plain_attention
        parts = [
            attention(*far, values, back >= window, call.scale),
            attention(*near, ((back >= 0) & (back < window))[:, first:], call.scale),
        ]
        outputs, totals = map(torch.stack, zip(*parts, strict=True))
        return (totals.softmax(0)[..., None] * outputs).sum(0).transpose(1, 2).to(values.dtype)


def plain_attention(queries, keys, values, is_seen, scale):
    """The output, and the log of the softmax's denominator."""
    logits = (queries.float() @ keys.float().mT * scale).masked_fill(~is_seen, -1e9)
    return logits.softmax(-1) @ values.float(), logits.logsumexp(-1)


def fused_attention(queries, keys, values, is_seen, scale):
    """The same, on a CPU."""
    bias = torch.where(is_seen, 0, -1e9).to(queries.dtype)
    fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    return fused(queries, keys, values, attn_mask=bias, scale=scale)
