"""A whole study of a language model's context, with every refusal before the long work."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from matplotlib.figure import Figure
from transformers import PreTrainedConfig

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import checked
from ropeproof.theory.support.ranges import Lengths
from ropeproof.verify.context.copying_heads import rank_heads
from ropeproof.verify.context.curves import ContextCurve, Examiner, measured_columns
from ropeproof.verify.context.extension import (
    UNCHANGED,
    Finalist,
    find_finalists,
    recommend,
    split_test,
)
from ropeproof.verify.context.filler import Passages, filler_for
from ropeproof.verify.context.long_model import MAX_LENGTH, LongModel
from ropeproof.verify.context.memory import check_memory
from ropeproof.verify.context.passes import SHORT_RUN
from ropeproof.verify.context.settings import Setting, configured, label, stated_length
from ropeproof.verify.context.skills import SKILLS
from ropeproof.verify.context.trials import (
    HORIZON,
    SHORT,
    NeedleTest,
    checked_lengths,
    text_count,
    usual_lengths,
)
from ropeproof.verify.lengths.curve import PREFIXES, SAMPLES
from ropeproof.verify.models.configs import ConfigReader
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer
from ropeproof.verify.showing.answers import Answer
from ropeproof.verify.showing.text import Lines
from ropeproof.verify.support.progress import Progress, silent

USUAL_LONGEST = 8192
MAX_SETTINGS = 20


@dataclass(frozen=True)
class ContextStudy(Answer):
    short_accuracy: float
    """The unchanged model's, at 256 tokens."""
    break_level: float | None
    """The accuracy below which a curve has broken. None if the model does not copy at all."""
    texts: int
    curves: tuple[ContextCurve, ...]
    """The unchanged model, then each setting."""
    target_length: int | None = None
    finalists: tuple[Finalist, ...] = ()
    recommended: Finalist | None = None
    source: str = field(default="", repr=False, compare=False)
    dtype: str = field(default="float32", repr=False, compare=False)
    """These two say how to load the recommended model."""

    def table(self) -> list[dict[str, Any]]:
        """A row for each setting and length, the finalists of a search included."""
        rows = {(curve.rope, row["n"]): row for curve in self.curves for row in curve.table()}
        for finalist in self.finalists:
            for row, skills in zip(finalist.rows, finalist.skills, strict=True):
                name = f"{finalist.rope}, on unseen text"
                forecast = {"forecast_accuracy": row.accuracy}
                rows[name, row.n] = measured_columns(row) if finalist.measured else forecast
                rows[name, row.n] |= {k: getattr(skills, k) for k in SKILLS if k != "far"}
        return [{"rope": rope, "n": n, **row} for (rope, n), row in rows.items()]

    def lines(self) -> Lines:
        from ropeproof.verify.context.tables import context_lines

        return context_lines(self)

    def draw(self) -> Figure:
        from ropeproof.verify.context.plots import plot_context

        return plot_context(self)


@checked
def study_context(
    model: Model,
    lengths: Lengths | None = None,
    *,
    rope: Iterable[Setting] = (),
    text: Passages | None = None,
    tokenizer: Tokenizer | None = None,
    forecast_only: bool = False,
    longest_run: int = USUAL_LONGEST,
    target_length: int | None = None,
    break_share: float = 0.5,
    samples: int = SAMPLES,
    prefixes: int = PREFIXES,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    device: str = "cpu",
    progress: Progress = silent,
) -> ContextStudy:
    """Measure, forecast and explain copying against length, as it is and under each of `rope`.

    By default, real runs go to twice the stated context or `longest_run`, whichever is less, and
    the forecast to 131,072. With `target_length`, the best setting for that length is sought too.
    `dtype` and `device` apply to a model that is given by name.
    """
    if not 0 < break_share < 1:
        raise InputError(f"The break's share must lie between 0 and 1, not {break_share}.")
    opened = OpenModel.of(model, tokenizer, device, dtype=dtype).unwrapped()
    config = opened.config
    settings = [rope] if isinstance(rope, str | Mapping) else [*(rope or ())]
    _check_settings(config, settings)
    if lengths is None:
        stated = max(stated_length(config, setting) for setting in (None, *settings))
        measured = usual_lengths(max(min(2 * stated, longest_run), SHORT_RUN))
        forecast = sorted({*usual_lengths(HORIZON), *measured})
    else:
        measured = forecast = checked_lengths(lengths)
    measured = [] if forecast_only else measured
    filler = filler_for(opened, text)
    test = NeedleTest(filler, text_count(samples, prefixes), seed, progress)
    test.check_text(max(SHORT, min(forecast[-1], SHORT_RUN), *measured))
    if target_length is not None:
        if not SHORT_RUN <= target_length <= MAX_LENGTH:
            raise InputError(f"The target length runs from {SHORT_RUN} to {MAX_LENGTH:,}.")
        configured(config, {"rope_type": "default"})
        split_test(test, target_length, not forecast_only)

    own = LongModel(opened)
    if forecast_only or target_length:
        own.check_forecast()
    models = [(UNCHANGED, own), *((label(each), own.under(each)) for each in settings)]
    if not forecast_only:
        cached = bool(target_length) or not all(each.is_static for _, each in models)
        check_memory(own.model, [*measured, target_length or 0], cached)

    examiner = Examiner(test, rank_heads(own, test), break_share)
    curves = []
    for name, each in models:
        if settings:
            progress(f"RoPE setting: {name}")
        curves.append(examiner.curve(name, each, measured, forecast))
    finalists: tuple[Finalist, ...] = ()
    if target_length and examiner.level:
        finalists = find_finalists(own, test, target_length, not forecast_only)
    short = examiner.ranking.accuracy, examiner.level, test.texts
    loading = opened.source, str(own.model.dtype).removeprefix("torch.")
    return ContextStudy(
        *short, (*curves,), target_length, finalists, recommend(finalists), *loading
    )


def _check_settings(config: PreTrainedConfig, settings: Sequence[Setting]) -> None:
    if len(settings) > MAX_SETTINGS:
        raise InputError(f"Compare {MAX_SETTINGS} settings at most, not {len(settings)}.")
    ConfigReader(config).layers(None)  # refuses a model without RoPE
    for setting in settings:
        changed = configured(config, setting)
        try:
            ConfigReader(changed).turnings(MAX_LENGTH)
        except InputError as error:
            refusal = f"This model does not run under {label(setting):.80}."
            raise InputError(f"{refusal}\n{str(error).splitlines()[0]}") from error
