"""How each RoPE model type is read. `python -m benchmarks.families TYPE ...` checks only those.

The oracle is what enters the softmax in a shrunk model's own eager pass. `--config` must explain
those logits when every position holds the same vector: they are then a sum of waves in the
distance, one for each angle. `HeadReader` must rebuild the attention on random tokens.
"""

import re
import sys
import warnings
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np
import sympy
import torch
import transformers
from torch.overrides import TorchFunctionMode

from benchmarks.shrunk import SCALINGS, rope_types, shrunk_config, shrunk_model, with_uneven_norms
from ropeproof.theory import IndexDiscrepancy, InputError, Planes, RunError, to_float
from ropeproof.verify.discrepancy import discrepancy_of_config
from ropeproof.verify.heads import HeadReader
from ropeproof.verify.models.configs import ConfigReader

LENGTH = 44
TOLERANCE = 1e-4  # float32 logits of size 1, through a fit; a wrong setting costs over 1e-2
GAIN_TOLERANCE = 2e-3  # the amplitude of one wave among others is less well determined
EDGE = 4  # a convolution over the keys treats the first positions differently
HIDDEN = -1e20
AGREES = "agrees"
MISTAKES = "window", "softcap", "angles", "gain"
IDS = torch.randint(3, 50, (1, LENGTH), generator=torch.Generator().manual_seed(0))


class Softmaxes(TorchFunctionMode):
    """Keeps the latest (heads, n, keys) logits and weights."""

    latest = None

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        square = getattr(function, "__name__", "") == "softmax" and result.ndim == 4
        if square and result.shape[2] == LENGTH <= result.shape[3]:
            self.latest = args[0][0].double(), result[0].double()
        return result


@torch.no_grad()
def own_attention(model, same_everywhere=False):
    """Each layer's logits and weights. With `same_everywhere`, its input is one fixed vector."""
    seen, mode = {}, Softmaxes()

    def fixed(hidden):
        row = torch.randn(hidden.shape[-1], generator=torch.Generator().manual_seed(0))
        return row.expand_as(hidden).contiguous()

    def enter(module, args, kwargs):
        mode.latest = None
        if same_everywhere and "hidden_states" in kwargs:
            return args, kwargs | {"hidden_states": fixed(kwargs["hidden_states"])}
        return ((fixed(args[0]), *args[1:]), kwargs) if same_everywhere and args else None

    def leave(module, args, output):
        if mode.latest is not None:
            index = getattr(module, "layer_idx", None)
            seen.setdefault(len(seen) if index in (None, -1) else index, mode.latest)
        mode.latest = None

    with ExitStack() as hooks, mode:
        for module in model.modules():
            if re.search("(Attention|MLA)$", type(module).__name__):
                hooks.enter_context(module.register_forward_pre_hook(enter, with_kwargs=True))
                hooks.enter_context(module.register_forward_hook(leave))
        model(input_ids=IDS, use_cache=False)
    return seen


def by_distance(logits):
    """(distances, heads) logits of the keys that the last query sees."""
    row = logits[:, -1, :LENGTH].flip(-1).numpy().T
    return row[row[:, 0] > HIDDEN]


def uses_position(logits):
    """Whether the logits change with the distance, otherwise than in a line as under ALiBi."""
    return (
        abs(np.diff(by_distance(logits), 2, axis=0)).max()
        > TOLERANCE * abs(by_distance(logits)).max()
    )


def waves(logits, head):
    """The amplitude of each of the head's angles in the logits, and the share left unexplained."""
    rows, cap = by_distance(logits)[: LENGTH - EDGE], getattr(head, "softcap", None)
    rows = rows if cap is None else cap * np.arctanh(rows / cap)
    phases = np.outer(np.arange(len(rows)), [to_float(angle) for angle in head.planes.angles])
    basis = np.hstack([np.cos(phases), np.sin(phases), np.ones((len(rows), 1))])
    fit = np.linalg.lstsq(basis, rows)[0]
    amplitudes = np.linalg.norm(np.hypot(*np.split(fit[:-1], 2)), axis=1)
    return amplitudes, abs(basis @ fit - rows).max() / abs(rows).max()


class Setting:
    """A shrunk model, its own logits, and what `--config` makes of it."""

    def __init__(self, config):
        self.config, self.model = config, shrunk_model(config)
        own = own_attention(self.model, same_everywhere=True)
        self.logits = {layer: logits for layer, (logits, _) in own.items()}
        if not own:
            raise ValueError("no softmax was seen")

    @cached_property
    def reader(self):
        return ConfigReader(self.config)

    def head(self, layer):
        subject = discrepancy_of_config(self.reader, [LENGTH], IndexDiscrepancy, layer)
        return subject(LENGTH) if callable(subject) else subject


@lru_cache(maxsize=4)
def setting(family, scaling, unscaled_queries=False):
    config = shrunk_config(family, scaling)
    if unscaled_queries:
        config.rope_parameters["llama_4_scaling_beta"] = 0
    return Setting(config)


def refusal(error, turns):
    if turns and "not use RoPE" in str(error):
        return "WRONG: it does use RoPE"
    cause = str(error).splitlines()[0].split(": ", 1)[-1]
    cause = "it does not use RoPE" if "not use RoPE" in cause else cause
    return "refused: " + re.sub(r"\d[\d.e-]*", "#", cause).rstrip(".")


def check_config(scaled, plain, layer, read):
    """`plain` has the same weights and no scaling. Its waves are the unit of the gain."""
    logits = scaled.logits[layer]
    try:
        head = read(scaled, layer)
    except InputError as error:
        turns = uses_position(logits)
        return refusal(error, turns) if turns or "not use RoPE" not in str(error) else AGREES
    if len(by_distance(logits)) != min(LENGTH, getattr(head, "window", None) or LENGTH):
        return "WRONG: window"
    if 2 * len(head.planes) + 2 >= len(by_distance(logits)):
        return "WRONG: so many angles would fit anything"
    amplitudes, unexplained = waves(logits, head)
    if not unexplained < TOLERANCE or amplitudes.min() < TOLERANCE * abs(by_distance(logits)).max():
        return "WRONG: angles"
    gain = (
        amplitudes[0]
        / waves(plain.logits[layer], head if plain is scaled else read(plain, layer))[0][0]
    )
    return AGREES if abs(to_float(head.planes.scale) / gain - 1) < GAIN_TOLERANCE else "WRONG: gain"


def check_reader(model, turns):
    try:
        layers = HeadReader.of(model).read(IDS)
    except (InputError, RunError) as error:
        return refusal(error, turns)
    own = own_attention(model)
    if layers.keys() != own.keys():
        return "WRONG: layers"
    errors = [(layers[i].heads.attention_matrix()[0] - own[i][1]).abs().max() for i in own]
    return AGREES if max(errors) < TOLERANCE else "WRONG: attention"


def check(family, scaling, read=Setting.head):
    """The outcomes for `--config` and for `HeadReader`, or why the model itself does not run."""
    try:
        scaled, plain = setting(family, scaling), "partial" if scaling == "partial" else "plain"
        growing = "llama_4_scaling_beta" in (getattr(scaled.config, "rope_parameters", None) or {})
        plain = setting(family, plain, True) if growing else setting(family, plain)
    except Exception as error:
        return (f"not run: {error!r:.150}",) * 2
    layers = [_guarded(check_config, scaled, plain, layer, read) for layer in scaled.logits]
    turns = any(map(uses_position, scaled.logits.values()))
    return min(layers, key=_severity), _guarded(
        check_reader, with_uneven_norms(scaled.model), turns
    )


def _guarded(check, *arguments):
    try:
        return check(*arguments)
    except Exception as error:
        return f"WRONG: traceback {error!r:.150}"


def _severity(outcome):
    return ["WRONG", "refused", AGREES, "not run"].index(outcome.partition(":")[0])


def worst_outcomes(families):
    """The types by their worst outcome over the scalings. Those that agree are only counted."""
    groups = defaultdict(list)
    for family in families:
        print(family, file=sys.stderr, flush=True)
        with warnings.catch_warnings(action="ignore"):
            sides = zip(*(check(family, scaling) for scaling in SCALINGS), strict=True)
        for reader, outcomes in zip(("--config", "HeadReader"), sides, strict=True):
            outcome, _, reason = min(outcomes, key=_severity).partition(": ")
            groups[reader, outcome, "" if outcome == "not run" else reason].append(family)
    for (reader, outcome, reason), types in sorted(groups.items()):
        row = {"transformers": transformers.__version__, "reader": reader, "outcome": outcome}
        named = {} if outcome == AGREES else {"reason": reason, "types": types}
        yield row | {"count": len(types)} | named


def misread(mistake, setting, layer):
    """The layer's head with one setting wrong."""
    head = setting.head(layer)
    angles, weights = head.planes.angles, head.planes.weights
    if mistake == "angles":
        return replace(head, planes=Planes((angles[0] * 101 / 100, *angles[1:]), weights))
    if mistake == "gain":
        return replace(head, planes=Planes(angles, (sympy.Rational(1, 4),) * 4))
    return replace(head, **{mistake: None})


def controls():
    for mistake in MISTAKES:
        yield {"mistake": mistake, "outcome": check("gemma2", "yarn", partial(misread, mistake))[0]}


CASES = {"types": lambda: worst_outcomes(rope_types()), "controls": controls}

if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    rows = list(worst_outcomes(sys.argv[1:] or rope_types()))
    print(*rows, sep="\n")
    sys.exit(any(row["outcome"] == "WRONG" for row in rows))
