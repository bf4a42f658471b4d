"""A language model under one RoPE setting, ready to answer at many lengths at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedModel

from ropeproof.theory import Ids, InputError
from ropeproof.verify.context.needles import Ending
from ropeproof.verify.context.passes import (
    Answers,
    Layers,
    Watch,
    cached_passes,
    long_pass,
    short_passes,
)
from ropeproof.verify.context.self_check import TRIAL, check_angles, checked_order
from ropeproof.verify.context.settings import Setting, configured, rule_length, stated_length
from ropeproof.verify.heads import unwrapped
from ropeproof.verify.models import (
    ConfigReader,
    reconfigured,
    table_length,
)

MAX_LENGTH = 2**20

Feeding = Literal["whole", "cached", "forecast"]
"""How an input is run: in one pass, through a cache in chunks, or not at all."""


class LongModel:
    """The given model is never changed. Its RoPE and windows are read from its configuration."""

    def __init__(self, model: PreTrainedModel) -> None:
        self.model = unwrapped(model)
        if self.model.get_output_embeddings() is None:
            raise InputError("This model predicts no tokens. Load it with its language-model head.")
        self._reader = ConfigReader(self.model.config)
        self._reader.layers(None)  # refuses a model without RoPE
        self.stated_length = self.rule_length = stated_length(self.model.config)
        self._layers: dict[int, Layers] = {}
        self.is_static = self.layers(1) == self.layers(MAX_LENGTH)
        """Whether its angles are the same at every length, so that cached keys stay right."""
        self._check_angles: Callable[[int], None] = cache(
            lambda length: check_angles(self.model, self._layers_at(length), length)
        )

    def under(self, setting: Setting) -> "LongModel":
        """The same weights, as they would load with another RoPE setting."""
        twin = LongModel(reconfigured(self.model, configured(self.model.config, setting)))
        twin.why_in_order = self.why_in_order
        twin._check_angles = lambda _: None  # it was just built from its configuration
        twin.stated_length = stated_length(self.model.config, setting)
        twin.rule_length = rule_length(self.model.config, setting)
        return twin

    def layers(self, length: int) -> Layers:
        """What each layer sees and how it turns, on an input of this length."""
        if length not in self._layers:
            turnings = self._reader.turnings(length).items()
            self._layers[length] = {i: (self._reader.sight(i), turning) for i, turning in turnings}
        return self._layers[length]

    def far_angles(self, length: int) -> NDArray[np.float64]:
        """Those of the first layer that sees furthest, of the layers that rotate."""
        rotating = (layer for layer in self._layers_at(length).values() if layer[1].angles)
        return np.array(max(rotating, key=lambda layer: layer[0].reach)[1].angles)

    def groups(self, lengths: Sequence[int]) -> list[list[int]]:
        """The lengths that can share a pass. Dynamic RoPE and LongRoPE turn by the length."""
        if self.why_in_order:
            return [[n] for n in lengths]
        alike = defaultdict(list)
        for n in lengths:
            alike[*self._layers_at(n).values()].append(n)
        return [*alike.values()]

    def answers(
        self,
        text: Ids,
        endings: Sequence[Ending],
        feeding: Feeding = "whole",
        watch: Watch | None = None,
    ) -> list[Answers]:
        """What the model answers on each ending, behind that much of `text`."""
        if feeding == "cached":
            return cached_passes(self.model, text, endings)
        if forecast := feeding == "forecast":
            self.check_forecast()
        lengths = sorted({ending.length for ending in endings})
        self._reach(lengths[-1])
        run, found = short_passes if forecast else long_pass, dict[Ending, Answers]()
        for group in self.groups(lengths):
            if not self.why_in_order:
                self._check_angles(group[-1])
            alike = [ending for ending in endings if ending.length in group]
            for pack in [[ending] for ending in alike] if self.why_in_order else [alike]:
                answers = run(self.model, self._layers_at(group[-1]), text, pack, watch)
                found.update(zip(pack, answers, strict=True))
        return [found[ending] for ending in endings]

    def check_forecast(self) -> None:
        if self.why_in_order:
            raise InputError(
                f"There is no forecast for this model: {self.why_in_order}.\n"
                "Measure it, without --forecast-only and --target-length."
            )

    @cached_property
    def why_in_order(self) -> str | None:
        """Why every input must be run whole and alone, if it must. Asking runs the self-check."""
        self._reach(TRIAL)
        return checked_order(self.model, self._layers_at(TRIAL))

    def _layers_at(self, length: int) -> Layers:
        return self.layers(1 if self.is_static else length)

    def _reach(self, length: int) -> None:
        """GPT-J's table of angles ends, so it gets a longer one."""
        if (table_length(self.model.config) or length) < length:
            config = deepcopy(self.model.config)
            config.n_positions = length
            self.model = reconfigured(self.model, config)
