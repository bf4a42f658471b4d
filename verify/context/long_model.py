"""A language model under one RoPE setting, ready to answer at many lengths at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, cached_property
from typing import Literal

from ropeproof.theory import InputError, Rope
from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.passes import (
    Layers,
    Watch,
    cached_passes,
    long_pass,
    short_passes,
)
from ropeproof.verify.context.self_check import TRIAL, check_angles, checked_order
from ropeproof.verify.context.settings import Setting, configured, rule_length, stated_length
from ropeproof.verify.context.sheets import Answers, Ending
from ropeproof.verify.models.configs import ConfigReader
from ropeproof.verify.models.hollow import reconfigured
from ropeproof.verify.models.limits import table_length
from ropeproof.verify.models.opened import Model, OpenModel
from ropeproof.verify.models.turning import Turning

MAX_LENGTH = 2**20

Feeding = Literal["whole", "cached", "forecast"]
"""How an input is run: in one pass, through a cache in chunks, or not at all."""


class LongModel:
    """The given model is never changed. Its RoPE and windows are read from its configuration."""

    def __init__(self, model: Model, setting: Setting | None = None) -> None:
        """Under a `setting`, it is the same weights as they would load with that RoPE."""
        self.opened = OpenModel.of(model).unwrapped()
        self.opened.check_predicts()
        self.model, config = self.opened.model, self.opened.config
        self.stated_length = stated_length(config, setting)
        self.rule_length = rule_length(config, setting)
        self._original = model if isinstance(model, LongModel) and setting is not None else None
        self._checked_lengths = set[int]()
        if setting is not None:
            self.model = reconfigured(self.model, configured(config, setting))
            self.opened = self.opened.holding(self.model)
        reader = ConfigReader(self.model.config)
        reader.layers(None)  # refuses a model without RoPE
        self.layers: Callable[[int], Layers] = cache(reader.turnings)
        """What each layer sees and how it turns, on an input of this length."""
        self.is_static = self.layers(1) == self.layers(MAX_LENGTH)
        """Whether its angles are the same at every length, so that cached keys stay right."""

    def under(self, setting: Setting) -> "LongModel":
        return LongModel(self, setting)

    @cached_property
    def description(self) -> str:
        """All that its answers depend on, but for the weights."""
        return f"{self.model.dtype} {self.model.device.type} {self.model.config.to_json_string()}"

    @property
    def far_rope(self) -> Rope:
        """On a long input."""
        return self.furthest_seeing(MAX_LENGTH).rope

    def furthest_seeing(self, length: int) -> Turning:
        """The first layer that sees furthest, of those that rotate."""
        rotating = (turning for turning in self._layers_at(length).values() if turning.order)
        return max(rotating, key=lambda turning: turning.reach)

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
        if feeding == "forecast":
            self.check_forecast()
        lengths, found = sorted({ending.length for ending in endings}), dict[Ending, Answers]()
        self._reach(lengths[-1])
        for group in self.groups(lengths):
            self._check_angles(group[-1])
            alike = [ending for ending in endings if ending.length in group]
            given = self.model, self._layers_at(group[-1]), text
            if feeding == "cached":
                answers = cached_passes(self.model, text, alike)
            elif feeding == "forecast":
                answers = short_passes(*given, alike, watch)
            elif self.why_in_order:
                answers = [long_pass(*given, [each], watch, afresh=True)[0] for each in alike]
            else:
                answers = long_pass(*given, alike, watch)
            found.update(zip(alike, answers, strict=True))
        return [found[ending] for ending in endings]

    def check_forecast(self) -> None:
        if self.why_in_order:
            raise InputError(
                f"There is no forecast for this model: {self.why_in_order}.\n"
                "Measure it, without `forecast_only=` and `target_length=`."
            )

    @cached_property
    def why_in_order(self) -> str | None:
        """Why every input must be run whole and alone, if it must. Asking runs the self-check."""
        if self._original:
            return self._original.why_in_order
        self._reach(TRIAL)
        return checked_order(self.model, self._layers_at(TRIAL))

    def _check_angles(self, length: int) -> None:
        """A model under a setting was just built from its configuration, and needs no check."""
        if not (self._original or self.why_in_order or length in self._checked_lengths):
            check_angles(self.model, self._layers_at(length), length)
            self._checked_lengths.add(length)

    def _layers_at(self, length: int) -> Layers:
        return self.layers(1 if self.is_static else length)

    def _reach(self, length: int) -> None:
        """A model whose table of angles ends gets a longer one."""
        if (table_length(self.model.config) or length) < length:
            config = deepcopy(self.model.config)
            config.n_positions = length
            self.model = reconfigured(self.model, config)
