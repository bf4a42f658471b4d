"""What `ropeproof lengths` prints for a language model."""

import json
import textwrap
from collections.abc import Sequence

from ropeproof.verify.cli.output import print_table, say
from ropeproof.verify.context import (
    LEAST_HELP,
    ContextCurve,
    ContextStudy,
    CopyingHead,
    Finalist,
    ForecastPoint,
    Shielding,
)
from ropeproof.verify.lengths import Point

WIDTH = 80
COARSE = 1.5
"""Between lengths that are further apart, an interpolated break would mislead."""
LEAST_SHOWN = 0.05
DOUBT = " The lead is within sampling error: more --samples may tell."


def show(study: ContextStudy) -> None:
    if study.break_level is None:
        _tell(
            f"This model does not copy: it gets {study.short_accuracy:.2f} of the needles' tokens "
            "at 256 tokens. So it has no break, and no setting is sought."
        )
    else:
        for curve in study.curves:
            _tell(_breaks(curve, study.break_level, named=len(study.curves) > 1))
        _tell(
            f"A break is where accuracy first falls below {study.break_level:.2f}. The unchanged "
            f"model has {study.short_accuracy:.2f} at 256 tokens. All figures are sampled, on "
            f"{study.texts} text{'s' * (study.texts > 1)}."
        )
    for curve in study.curves:
        say(f"\nRoPE: {curve.rope}")
        _show_curve(curve)
        if curve.heads:
            _show_heads(curve, with_planes=curve is study.curves[0])
    if study.finalists:
        _show_search(study)


def _tell(text: str) -> None:
    say(textwrap.fill(text, WIDTH, break_on_hyphens=False))


def _breaks(curve: ContextCurve, level: float, named: bool) -> str:
    def told(fall: int | None, points: Sequence[Point | ForecastPoint]) -> str:
        again = [point.n for point in points if fall and point.n > fall and point.accuracy >= level]
        recovery = f", but recovers: it last holds at {again[-1]:,}" if again else ""
        return where(fall, [point.n for point in points]) + recovery

    def where(fall: int | None, lengths: list[int]) -> str:
        if fall is None:
            return f"holds at every length tried, up to {lengths[-1]:,} tokens"
        if fall == lengths[0]:
            return f"is broken already at {fall:,} tokens"
        before, after = max(n for n in lengths if n < fall), min(n for n in lengths if n >= fall)
        if after > COARSE * before:
            return f"breaks between {before:,} and {after:,} tokens"
        return f"breaks at about {fall:,} tokens"

    said = [f"[{curve.rope}]"] * named
    if curve.rows:
        said += [f"Measured: copying {told(curve.measured_break, curve.rows)}."]
    if curve.forecast:
        said += [f"Forecast: copying {told(curve.forecast_break, curve.forecast)}."]
    else:
        said += [f"There is no forecast for this model: {curve.no_forecast_reason}."]
    return " ".join([*said, f"The stated context is {curve.stated_length:,}."])


def _show_curve(curve: ContextCurve) -> None:
    """Past the real runs, the forecast is shown at each doubling."""
    rows = {row.n: row for row in curve.rows}
    forecast = {point.n: point.accuracy for point in curve.forecast}
    deep = {(point.n, point.depth): point.accuracy for point in curve.depths}
    depths, lengths = sorted({depth for _, depth in deep}), sorted({*rows, *forecast})
    if not rows:
        print_table(["n", "forecast"], ([n, _share(forecast[n])] for n in lengths))
        return

    def line(n: int) -> list[object]:
        measured = [_share(rows[n].accuracy), _interval(rows[n])] if n in rows else [None, None]
        return [n, *measured, *map(_share, [forecast.get(n), *(deep.get((n, d)) for d in depths)])]

    print_table(
        ["n", "accuracy", "95% interval", "forecast", *(f"{depth:.0%} in" for depth in depths)],
        (line(n) for n in lengths if n in rows or n.bit_count() == 1),
    )


def _show_heads(curve: ContextCurve, with_planes: bool) -> None:
    shielding, lengths = curve.shielding, [row.n for row in curve.heads[0].rows]
    broken = curve.measured_break if curve.rows else curve.forecast_break
    far = shielding.n if shielding else next(n for n in lengths if n >= (broken or lengths[-1]))
    shown = sorted({lengths[0], far})
    say()
    print_table(
        [
            "head",
            "pattern",
            *(f"gap {n}" for n in shown),
            "break",
            *["leans on planes"] * with_planes,
        ],
        (
            [f"{head.layer}.{head.head}", head.pattern]
            + [f"{row.gap:.1f}" for row in head.rows if row.n in shown]
            + [head.break_, *[_planes(head)] * with_planes]
            for head in curve.heads
        ),
    )
    blind = [head for head in curve.heads if head.window and head.window < far]
    if blind:
        names = ", ".join(f"{head.layer}.{head.head}" for head in blind)
        _tell(f"A window of {blind[0].window:,} tokens hides the far needles from {names}.")
    if shielding:
        _tell(_blame(shielding))
    elif not curve.rows:
        _tell("These gaps are forecasts. Only a real run tests whether the heads are to blame.")


def _planes(head: CopyingHead) -> str:
    return ", ".join(
        f"{'unrotated' if each.plane is None else each.plane} ({each.share:.0%})"
        for each in head.planes[:2]
        if each.share >= LEAST_SHOWN
    )


def _blame(found: Shielding) -> str:
    verdict = "These heads give way" if found.confirmed else "No head is to blame"
    is_ahead = not found.confirmed and found.named > max(found.others, found.unshielded)
    return (
        f"{verdict}. At {found.n:,} tokens, accuracy is {found.unshielded:.2f}. Shielding "
        f"{'them' if found.confirmed else 'these'} from the far filler gives {found.named:.2f}, "
        f"shielding as many others {found.others:.2f}, and all heads {found.every_head:.2f}."
        f"{DOUBT * is_ahead}"
    )


def _show_search(study: ContextStudy) -> None:
    own, best = study.finalists[0], study.recommended
    how = "Real runs" if own.measured else "Forecasts, which no real run has confirmed,"
    say()
    _tell(
        f"{how} at {study.target_length:,} tokens and at 256, on text that the search did not see:"
    )
    print_table(
        ["RoPE", "accuracy", "95% interval", "at 256", "perplexity", "at 256"],
        map(_finalist, study.finalists),
    )
    if best is None:
        is_ahead = any(each.accuracy >= own.accuracy + LEAST_HELP for each in study.finalists)
        _tell(f"No setting clearly helps at this length, so none is recommended.{DOUBT * is_ahead}")
        return
    still = ", which is still below the break level" * (best.accuracy < (study.break_level or 0))
    _tell(
        f"Recommended: {best.rope}. It takes accuracy from {own.accuracy:.2f} to "
        f"{best.accuracy:.2f}{still}. Load the model with these rope_parameters:"
    )
    say(json.dumps(best.rope_parameters))


def _finalist(each: Finalist) -> list[str | None]:
    interval = _interval(each) if each.measured else None
    perplexities = (f"{x:,.1f}" if x else None for x in (each.perplexity, each.short_perplexity))
    return [each.rope, _share(each.accuracy), interval, _share(each.short_accuracy), *perplexities]


def _interval(result: Point | Finalist) -> str:
    return f"{result.low:.2f} to {result.high:.2f}"


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"
