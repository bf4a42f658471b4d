"""Where a model of any family keeps W_Q and W_K, and its weights with those changed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ropeproof.theory import InputError
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.models.interception import (
    Arguments,
    Attend,
    Call,
    Finished,
    first_call,
    intercepted,
    on_output,
    recorded_arguments,
    running,
)
from ropeproof.verify.models.limits import trial_ids
from ropeproof.verify.models.quick_linear import quick_linear
from ropeproof.verify.models.turning import Turning

AGREEMENT = 0.03
"""Of the largest entry: a few roundings in bfloat16. Any step that was overlooked costs more."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The rows of a linear layer that make one layer's queries, or its keys."""

    name: str
    linear: nn.Linear
    rows: Tensor
    """(heads, width)."""
    norm: nn.Module | None
    gain: float = 1

    @property
    def matrix(self) -> Tensor:
        """(heads, width, inputs) in float32. A bias is the weight of one more input."""
        weight, bias = self.linear.weight.detach(), self.linear.bias
        whole = weight if bias is None else torch.cat([weight, bias.detach()[:, None]], 1)
        return whole[self.rows].float()

    def padded(self, inputs: Tensor) -> Tensor:
        """In float32, with the 1 that a bias takes."""
        return nn.functional.pad(inputs.float(), (0, int(self.linear.bias is not None)), value=1)

    def finished(self, made: Tensor) -> Tensor:
        """The (..., heads, n, width) outputs of `matrix`, as RoPE is given them."""
        if self.norm is not None:
            by_token, weight = made.transpose(-3, -2), next(self.norm.parameters(), made)
            is_joint = weight.shape[-1] != made.shape[-1]  # one norm over all the heads
            normed = self.norm((by_token.flatten(-2) if is_joint else by_token).to(weight.dtype))
            made = normed.float().reshape(by_token.shape).transpose(-3, -2)
        return made if self.gain == 1 else self.gain * made


@dataclass(frozen=True, eq=False)
class Site:
    """An attention layer that is to be fitted."""

    index: int
    module: nn.Module
    queries: Projection
    keys: Projection
    scale: float
    old: Turning
    new: Turning


def find_sites(original: LongModel, slowed: LongModel, context: int) -> list[Site]:
    """All but the layers that turn as before and see no further than they were trained to."""
    model, known = original.model, {layer.module: layer.index for layer in original.opened.layers}
    names, sites = {module: name for name, module in model.named_modules()}, list[Site]()

    def visit(call: Call, attend: Attend) -> Tensor:
        old, new = (each.layers(1)[known[call.module]] for each in (original, slowed))
        if old != new or new.reach > context:
            both = _projections(call.module, arguments[call.module], old, names)
            sites.append(Site(known[call.module], call.module, *both, call.scale, old, new))
        return attend(call)

    with intercepted(model, visit), recorded_arguments(known) as arguments, torch.no_grad():
        model.base_model(input_ids=trial_ids(model), use_cache=False)
    return sites


@torch.enable_grad()
def _projections(
    module: nn.Module, arguments: Arguments, turning: Turning, names: Mapping[nn.Module, str]
) -> tuple[Projection, Projection]:
    """The gradient tells which rows they come from. Those must then give them again."""
    outputs: dict[nn.Linear, Tensor] = {}

    def keep(linear: nn.Linear, _: Any, output: Tensor) -> Tensor:
        return outputs.setdefault(linear, output.detach().requires_grad_())

    def source(wanted: Tensor, letter: str) -> Projection:
        _, heads, length, width = wanted.shape
        noise = torch.randn(wanted.shape, generator=torch.Generator().manual_seed(0)).to(wanted)
        slopes = torch.autograd.grad(
            wanted, [*outputs.values()], noise, retain_graph=True, materialize_grads=True
        )
        used = zip(outputs, (slope[0].any(0).nonzero()[:, 0] for slope in slopes), strict=True)
        linear, rows = max(used, key=lambda pair: len(pair[1]))
        if len(rows) != heads * width or linear.in_features != hidden.shape[-1]:
            raise unrepairable("its queries and keys do not each come from one matrix")
        norms = (m for name, m in module.named_children() if name[0] == letter and "norm" in name)
        found = Projection(names[linear], linear, rows.view(heads, width), next(norms, None))
        made = found.finished(found.padded(hidden[0]) @ found.matrix.mT).detach()
        made, own = turning.moved(made, torch.arange(length).to(rows)), wanted[0].detach().float()
        gain = round(float((made * own).sum() / made.square().sum()), 3) if made.any() else 1
        if not (gain * made - own).abs().max() <= AGREEMENT * own.abs().max():
            raise unrepairable("it does more to its queries and keys than norm and turn them")
        return replace(found, gain=gain)

    hidden = arguments["hidden_states"]
    with on_output((m for m in module.children() if type(m) is nn.Linear), keep):
        call = first_call(module, arguments)
    if not (call.queries.requires_grad and call.keys.requires_grad and outputs):
        raise unrepairable("a layer has no plain matrices of its own for its queries and keys")
    return source(call.queries, "q"), source(call.keys, "k")


def unrepairable(reason: str) -> InputError:
    return InputError(
        f"This model cannot be repaired: {reason}.\n"
        "`lengths` may still find it a better RoPE setting, with `target_length=`."
    )


def changed(model: nn.Module, changes: Mapping[Projection, Tensor]) -> dict[str, Tensor]:
    """New weights by name, with each change added to its `matrix`. The model's own stay."""
    weights: dict[str, Tensor] = {}
    for side, change in changes.items():
        rows, inputs = change.flatten(0, 1), side.linear.in_features
        parts = {"weight": rows[:, :inputs]}
        parts |= {} if side.linear.bias is None else {"bias": rows[:, inputs]}
        for kind, part in parts.items():
            old = weights.get(name := f"{side.name}.{kind}", model.get_parameter(name).detach())
            weights[name] = old.index_add(0, side.rows.flatten(), part.to(old.dtype))
    return weights


def inputs_by_layer(
    model: PreTrainedModel, sites: Sequence[Site], texts: Ids
) -> Iterator[tuple[Site, Tensor]]:
    """What each site is given on all the texts. The model runs one layer at a time."""
    lists = (each for each in model.modules() if isinstance(each, nn.ModuleList))
    blocks = next(each for each in lists if sites[0].module in each.modules())
    calls: dict[nn.Module, tuple[tuple[Any, ...], Arguments]] = {}
    given: dict[nn.Module, Tensor] = {}

    def note(block: nn.Module, args: tuple[Any, ...], kwargs: Arguments) -> None:
        calls[block] = args, kwargs
        if len(states) < len(texts) - 1:
            raise Finished

    def keep(linear: nn.Module, args: tuple[Tensor], _: Tensor) -> None:
        given[linear] = args[0]

    states: list[Tensor] = []
    watched = on_output((site.queries.linear for site in sites), keep)
    with running(model), torch.no_grad(), watched, ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_pre_hook(note, with_kwargs=True))
        for text in torch.tensor(texts, device=model.device):
            with suppress(Finished):  # only the last is run whole
                model.base_model(input_ids=text[None], use_cache=False)
            states.append(calls[blocks[0]][0][0])
    whole = dict(given)
    for block in blocks:
        (_, *args), kwargs = calls[block]
        own = {site.queries.linear: site for site in sites if site.module in block.modules()}
        inputs = []
        with running(model), torch.no_grad(), quick_linear(block), on_output(own, keep):
            for number, state in enumerate(states):
                output = block(state, *args, **kwargs)
                states[number] = output[0] if isinstance(output, tuple) else output
                inputs += [given[linear] for linear in own]
        for linear, site in own.items():
            if (inputs[-1] - whole[linear]).norm() > AGREEMENT * whole[linear].norm():
                raise unrepairable("its layers cannot be run one at a time")
            yield site, torch.cat(inputs)
