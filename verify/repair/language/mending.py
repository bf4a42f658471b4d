"""From a language model to a copy that reads further: slower angles, and then two fits."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from ropeproof.theory.tasks.base import Ids
from ropeproof.verify.context.filler import Filler
from ropeproof.verify.context.journal import Journal
from ropeproof.verify.context.long_model import LongModel
from ropeproof.verify.repair.descent import descend
from ropeproof.verify.repair.language.angles import slower_rope, trained_context
from ropeproof.verify.repair.language.by_layer import fit_layer
from ropeproof.verify.repair.language.projections import (
    Projection,
    Site,
    changed,
    find_sites,
    inputs_by_layer,
)
from ropeproof.verify.repair.language.texts import (
    SAMPLED_AT_ONCE,
    SIZE,
    Needled,
    sampled,
    with_needles,
)
from ropeproof.verify.repair.language.whitening import steadied
from ropeproof.verify.repair.language.whole import Distillation
from ropeproof.verify.repair.sketches import Sketches
from ropeproof.verify.support.progress import Progress, meter

SECONDS_BETWEEN_SAVES = 60


@dataclass(frozen=True)
class Recipe:
    texts: int = 192
    layer_steps: int = 900
    steps: int = 300
    rate: float = 0.004
    """Of the whole model's fit, as a share of the median size of a matrix's weights."""


class Mending:
    """It refuses a model when it is made. `run` then does the work."""

    def __init__(self, original: LongModel, longest: int, recipe: Recipe, seed: int) -> None:
        self.original, self.recipe, self.seed = original, recipe, seed
        self.rope = slower_rope(original, longest)
        self.lengths = trained_context(original), longest
        self.slowed = original.under(self.rope)
        self.slowed.model.requires_grad_(False)
        self.sites = find_sites(original, self.slowed, self.lengths[0])

    def run(self, texts: Ids, filler: Filler, journal: Journal, progress: Progress) -> LongModel:
        """Needles are made of the filler's words."""

        def draw(number: int, rng: np.random.Generator) -> Needled:
            return with_needles(texts, number % len(texts), filler, rng)

        short = Sketches.joined([draw(each, self._rng(1, each)) for each in range(len(texts))])
        self._fit_whole(self._fit_layers(short, journal, progress), draw, journal, progress)
        return self.slowed

    def texts(self, filler: Filler, journal: Journal, progress: Progress) -> Ids:
        """Parts of the filler or, if that is empty, the model's own samples."""
        count, first = self.recipe.texts, np.array(filler.first, np.int64)
        if len(filler.ids):
            starts = np.linspace(0, len(filler.ids) - SIZE, count).astype(np.int64)
            texts = filler.ids[starts[:, None] + np.arange(SIZE)]
        else:
            advance, parts = meter(progress, "Sampling the model's own text", count), []
            opening = first if len(first) else self._start_of_a_text(filler)
            for done in range(0, count, SAMPLED_AT_ONCE):
                size = min(SAMPLED_AT_ONCE, count - done)
                write = partial(sampled, self.original.model, opening, size, self._rng(0, done))
                parts.append(journal.kept(f"texts-{done}", write))
                advance(size)
            texts = torch.cat(parts).cpu().numpy()
        return np.hstack([np.tile(first, (count, 1)), texts])[:, :SIZE]

    def _start_of_a_text(self, filler: Filler) -> Ids:
        """Where nothing stands before a text, training put the end of another there."""
        end = getattr(self.original.model.config.get_text_config(), "eos_token_id", None)
        return np.ravel(filler.words if end is None else end)[:1]

    def _fit_layers(
        self, short: Sketches, journal: Journal, progress: Progress
    ) -> dict[Projection, Tensor]:
        """Gives the directions in which each projection may then be moved."""
        count, steps = self.recipe.layer_steps, {}
        advance = meter(progress, "Fitting each layer's attention", len(self.sites))
        layers = inputs_by_layer(self.original.model, self.sites, short.ids)

        def fitted(site: Site) -> list[tuple[Tensor, Tensor]]:
            inputs = next(own for each, own in layers if each is site)  # past those that were kept
            how = self.lengths, count, self._rng(2, site.index)
            edits = fit_layer(site, inputs, short, *how, lambda _: advance(1 / count))
            return [(edit.change, steadied(edit.steps)) for edit in edits]

        for site in self.sites:
            edits = journal.kept(f"layer-{site.index}", partial(fitted, site))
            for side, (change, steady) in zip((site.queries, site.keys), edits, strict=True):
                size = side.matrix.abs()
                self._add({side: change.to(size)})
                steps[side] = steady.to(size) * size[size > 0].median().nan_to_num(0)
        return steps

    def _fit_whole(
        self,
        steps: dict[Projection, Tensor],
        draw: Callable[[int, np.random.Generator], Needled],
        journal: Journal,
        progress: Progress,
    ) -> None:
        moves = [Parameter(torch.zeros_like(side.matrix)) for side in steps]
        adam = torch.optim.Adam(moves, self.recipe.rate, (0.9, 0.99), fused=True)
        distillation, done = Distillation(self.original, self.slowed, *self.lengths), 0
        if saved := journal.load("whole"):
            done, moved, state = saved
            adam.load_state_dict(state)
            for move, each in zip(moves, moved, strict=True):
                move.data.copy_(each)
        advance = meter(progress, "Fitting the whole model", self.recipe.steps - done)
        due = time.monotonic() + SECONDS_BETWEEN_SAVES

        def changes() -> dict[Projection, Tensor]:
            return {side: steps[side] @ move for side, move in zip(steps, moves, strict=True)}

        def loss(step: int) -> Tensor:
            weights, rng = changed(self.slowed.model, changes()), self._rng(3, step)
            return distillation.loss(weights, draw(step, rng), rng)

        def after(step: int) -> None:
            nonlocal due
            advance(1)
            if time.monotonic() >= due or step + 1 == self.recipe.steps:
                journal.save("whole", (step + 1, [move.data for move in moves], adam.state_dict()))
                due = time.monotonic() + SECONDS_BETWEEN_SAVES

        descend(loss, moves, [adam], range(done, self.recipe.steps), after=after)
        with torch.no_grad():
            self._add(changes())

    def _add(self, changes: dict[Projection, Tensor]) -> None:
        """The copy shares its weights with the original, so they are replaced and not altered."""
        model = self.slowed.model
        model.load_state_dict(changed(model, changes), strict=False, assign=True)

    def _rng(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *purpose, 7])
