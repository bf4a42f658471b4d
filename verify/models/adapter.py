"""A plain PyTorch model, dressed as a Hugging Face one so that its heads can be read."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.overrides import TorchFunctionMode
from transformers import AttentionInterface, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import CausalLMOutput

from ropeproof.theory import InputError, Rope
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.errors import first_line
from ropeproof.verify.models.angle_tables import no_rope
from ropeproof.verify.models.far_positions import only_turn
from ropeproof.verify.models.interception import unreadable
from ropeproof.verify.models.limits import TRIAL_LENGTH
from ropeproof.verify.models.self_check import ROUNDINGS
from ropeproof.verify.models.turning import TABLE_ERROR, Turning, find_turning, phasors, turn

TRIAL_TOKENS = 4
SAME_LOGITS = 1e-3
"""Of the largest logit. Turning queries and keys back and forth costs a few roundings a layer."""


class Attending(NamedTuple):
    """One call of `scaled_dot_product_attention`. Each array is (batch, heads, n, width)."""

    queries: Tensor
    keys: Tensor
    values: Tensor
    scale: float


def _attending(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Attending:
    if attn_mask is not None or not is_causal or query.ndim != 4:
        raise unreadable("its attention is not is_causal=True, on (batch, heads, n, width)")
    group = query.shape[1] // key.shape[1]
    key, value = (x.repeat_interleave(group, 1) if group > 1 else x for x in (key, value))
    return Attending(query, key, value, query.shape[-1] ** -0.5 if scale is None else scale)


class _Watching(TorchFunctionMode):
    """Keeps each attention call, and the weight of the first linear map after it."""

    def __init__(self) -> None:
        self.calls: list[Attending] = []
        self.projections: dict[int, Tensor] = {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is scaled_dot_product_attention:
            self.calls.append(_attending(*args, **kwargs or {}))
        if func is linear and self.calls and len(args) > 1:
            self.projections.setdefault(len(self.calls) - 1, args[1])
        return func(*args, **kwargs or {})


class _Redirecting(TorchFunctionMode):
    """Hands each attention call to the next of the functions, which are one a layer."""

    def __init__(self, answers: Iterable[Callable[[Attending], Tensor]]) -> None:
        self.answers = iter(answers)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not scaled_dot_product_attention:
            return func(*args, **kwargs or {})
        if (answer := next(self.answers, None)) is None:
            raise unreadable("it attends more often on some inputs than on others")
        return answer(_attending(*args, **kwargs or {}))


class _Attention(nn.Module):
    """Undoes the model's rotation, and then attends as a Hugging Face layer would."""

    is_causal = True

    def __init__(self, config: PreTrainedConfig, index: int, turning: Turning):
        super().__init__()
        self.config, self.layer_idx, self.turning = config, index, turning

    def answer(self, call: Attending) -> Tensor:
        both = self.turning.still(torch.cat([call.queries, call.keys], 1))
        places, rope = torch.arange(both.shape[2], device=both.device), self.turning.rope
        table = phasors(places, rope, rope.gain) if rope.planes else None
        output: Tensor = self(both, table, call.values.to(both.dtype), call.scale)[0]
        return output.transpose(1, 2).to(call.values.dtype)

    def check(self, call: Attending) -> Tensor:
        """Answers for one token repeated, whose values are all the same."""
        places = torch.arange(length := call.keys.shape[2], device=call.keys.device)
        if not only_turn(call.queries, call.keys, places, self.turning):
            raise unreadable(
                f"at {length:,} tokens, the given RoPE does not explain how layer {self.layer_idx} "
                "uses position. Give shorter inputs, on which its angles stay the same"
            )
        return call.values

    def forward(
        self,
        hidden_states: Tensor,
        position_embeddings: Tensor | None,
        values: Tensor,
        scale: float,
    ) -> tuple[Tensor, Tensor | None]:
        both, table = hidden_states, position_embeddings
        queries, keys = (both if table is None else turn(both, table)).chunk(2, 1)
        if (implementation := self.config._attn_implementation) != "eager":
            attend = AttentionInterface()[implementation]
            return attend(self, queries, keys, values, None, scaling=scale)[0], None
        logits = scale * queries @ keys.mT
        weights = (logits + torch.full_like(logits, -torch.inf).triu(1)).softmax(-1)
        return (weights @ values).transpose(1, 2), weights


class _Config(PreTrainedConfig):  # type: ignore[misc]
    model_type = "adapted"


class AdaptedModel(PreTrainedModel):  # type: ignore[misc]
    config_class = _Config
    _supports_sdpa = True
    checked_length = 0
    """The longest input on which the RoPE has been seen to hold."""

    def __init__(
        self, config: _Config, inner: nn.Module, run: Callable[[Tensor], Tensor], predicts: bool
    ) -> None:
        super().__init__(config)
        self.inner, self.run, self.predicts = inner, run, predicts
        self.layers: Any = nn.ModuleList()

    def get_output_embeddings(self) -> nn.Module | None:
        return self.inner if self.predicts else None

    def forward(self, input_ids: Tensor, logits_to_keep: int = 0, **_: Any) -> CausalLMOutput:
        if input_ids.shape[1] > (longest := self.config.n_positions):
            raise InputError(f"This model takes at most {longest:,} tokens. Give shorter inputs.")
        is_read = self.config._attn_implementation != "sdpa"  # logits alone are right at any angles
        if is_read and input_ids.shape[1] > self.checked_length:
            with _Redirecting(layer.check for layer in self.layers), torch.no_grad():
                self.run(input_ids[:1, -1:].repeat(1, input_ids.shape[1]))
            self.checked_length = input_ids.shape[1]
        with _Redirecting(layer.answer for layer in self.layers):
            return CausalLMOutput(logits=self.run(input_ids)[:, -logits_to_keep:])


@checked
@torch.no_grad()
def adapt(model: nn.Module, rope: Rope, max_length: int) -> PreTrainedModel:
    """`model`, in evaluation mode, as a model that `survey` and the studies can read.

    It must map (batch, n) ids to logits, or to a tuple that starts with them, and attend through
    `scaled_dot_product_attention`. It is refused unless it rotates by `rope`, on a short
    trial now and on each longer input whose heads are read.
    """
    if max_length < 3:
        raise InputError(f"max_length must be 3 or more, not {max_length}.")

    def run(ids: Tensor) -> Tensor:
        output = model(ids)
        logits: Tensor = output[0] if isinstance(output, tuple) else output
        return logits

    length, device = min(TRIAL_LENGTH, max_length), next(model.eval().parameters()).device
    try:
        _, kept, size = run(torch.zeros(1, length, dtype=torch.long, device=device)).shape
    except Exception as error:  # the user's model may raise anything
        raise InputError(
            f"This {type(model).__name__} does not turn (batch, n) ids into (batch, n, vocabulary) "
            f"logits: {first_line(error)}"
        ) from error
    ids = torch.randint(size, (TRIAL_TOKENS, length), generator=torch.Generator().manual_seed(0))
    ids = ids.to(device)
    with _Watching() as seen:
        run(ids[:, :1].repeat(1, length))
    if not seen.calls:
        raise unreadable("it never calls torch.nn.functional.scaled_dot_product_attention")

    sizes = {
        "num_hidden_layers": len(seen.calls),
        "hidden_size": seen.calls[0].keys[0, :, 0].numel(),
    }
    config = _Config(vocab_size=size, n_positions=max_length, **sizes)
    adapted = AdaptedModel(config, model, run, kept == length)
    maps = {id(each.weight): each for each in model.modules() if isinstance(each, nn.Linear)}
    for index, call in enumerate(seen.calls):
        adapted.layers.append(layer := _Attention(config, index, _turning(index, call, rope)))
        if projection := maps.get(id(seen.projections.get(index))):
            layer.add_module("o_proj", projection)
    if not any(layer.turning.order for layer in adapted.layers):
        raise no_rope(type(model).__name__)
    own = run(ids)
    if not (adapted(ids).logits - own).abs().max() <= SAME_LOGITS * own.abs().max():
        raise unreadable("its logits change when its attention is rebuilt")
    return adapted.eval()


def _turning(index: int, call: Attending, rope: Rope) -> Turning:
    """On one token repeated, queries and keys differ between positions only by their rotation."""
    turned = torch.cat([call.queries, call.keys], 1).flatten(0, 1)
    still = turned[:, :1].expand_as(turned)
    allowed = TABLE_ERROR + ROUNDINGS * torch.finfo(turned.dtype).eps
    if (turned - still).abs().max() <= allowed * turned.abs().max():
        return Turning()
    turning, error = find_turning(still, turned, rope)
    if not error <= allowed:
        raise unreadable(
            f"the given RoPE does not explain how layer {index} uses position. Check its base and "
            "its dimensions, and that the model adds no position embedding"
        )
    return turning
