"""What a language model's repair gained and lost, in figures, words and a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.verify.context.plots import in_two_columns
from ropeproof.verify.lengths.plots import WITH_BAND, against_length, draw_rows
from ropeproof.verify.plotting import GREY, PALETTE
from ropeproof.verify.repair.language.judging import NEAR, Comparison, Perplexity
from ropeproof.verify.serving.configs import Parameters
from ropeproof.verify.serving.engines import Serving, serving_lines
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines, Table, Verbatim

PLACES = {"inside": "inside the trained context", "beyond": "beyond the trained context"}


@dataclass(frozen=True)
class LanguageRepair(Answer):
    context: int
    """The original's."""
    max_length: int
    rope_parameters: Parameters | None
    tests: tuple[Comparison, ...]
    perplexity: tuple[Perplexity, ...]
    """Inside the trained context, and beyond it."""
    gained: bool
    max_loss: float
    texts: int
    notes: tuple[str, ...]
    out: Path = field(repr=False)
    serving: tuple[Serving, ...] = ()
    """For each engine, once the model has been written."""

    @property
    def succeeded(self) -> bool:
        return not any(self._objections())

    def __bool__(self) -> bool:
        return self.succeeded

    @property
    def failure(self) -> str | None:
        advice = " To accept the loss, run it again with a higher `max_loss=`. The fit is kept."
        return None if self else f"{self.out} was not written.{advice * self.gained}"

    def findings(self) -> dict[str, Any]:
        return {"succeeded": self.succeeded, **super().findings()}

    def table(self) -> list[dict[str, Any]]:
        return [
            {"test": each.test, "model": stage, **vars(point)}
            for each in self.tests
            for stage, points in (("before", each.before), ("after", each.after))
            for point in points
        ]

    def lines(self) -> Lines:
        far = (each for each in self.tests if each.test != NEAR.name)
        inside, beyond = self.perplexity
        verdict = " ".join(["Not repaired.", *self._objections()] if not self else ["Repaired."])
        yield (
            f"{verdict}\nAt {self.max_length:,} tokens: {'; '.join(map(_gain, far))}.\n"
            f"Perplexity {_moved(inside)} inside the trained {self.context:,} tokens. Beyond them "
            f"it {_moved(beyond)} against the original on a cut input.\n"
        )
        yield Table(
            ["test", "n", "before", "after", "95% interval"],
            (
                [each.test, old.n, old.accuracy, new.accuracy, f"{new.low:.2f} to {new.high:.2f}"]
                for each in self.tests
                for old, new in zip(each.before, each.after, strict=True)
                if old.n in (each.before[0].n, self.context, self.max_length)
            ),
            digits=2,
        )
        yield ""
        yield Table(
            ["perplexity", "before", "cut input", "after", "rise", "standard error"],
            (
                [p.where, p.before, p.baseline, p.after, f"{p.rise:+.1%}", f"{p.error:.1%}"]
                for p in self.perplexity
            ),
        )
        yield f"\nAll of it is sampled, on {self.texts} texts that the fit has not seen."
        yield from self.notes
        if self.serving:
            yield from ("\nSaved in:", Verbatim(str(self.out)), *serving_lines(self.serving))

    def draw(self) -> Figure:
        return in_two_columns([partial(self._plot, each) for each in self.tests])

    def _plot(self, each: Comparison, ax: Axes) -> Axes:
        draw_rows(ax, each.before, "before", GREY)
        draw_rows(ax, each.after, "after", PALETTE[0])
        ax.axvline(self.context, color=GREY, linewidth=0.8, ls=":", label="trained context")
        return against_length(ax, WITH_BAND, each.test)

    def _objections(self) -> Iterator[str]:
        if not self.gained:
            yield "Nothing is gained, beyond sampling error."
        limit = f"the limit of {100 * self.max_loss:g}%"
        for each in self.perplexity:
            if not each.rise <= self.max_loss:
                yield f"Perplexity {PLACES[each.where]} rises by {each.rise:.2%}, past {limit}."
        for test in self.tests:
            for where in test.losses:
                yield f"Accuracy on {test.test} {PLACES[where]} falls past {limit}."


def _gain(each: Comparison) -> str:
    own, old, new = (point.accuracy for point in (each.before[0], each.before[-1], each.after[-1]))
    return f"{each.test} goes from {old:.2f} to {new:.2f} ({new / own:.0%} of its short accuracy)"


def _moved(perplexity: Perplexity) -> str:
    return f"{'rises' if perplexity.rise > 0 else 'falls'} by {abs(perplexity.rise):.1%}"
