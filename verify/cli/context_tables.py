"""What `ropeproof lengths` prints for a language model."""

import json

from ropeproof.verify.cli.output import print_table, say, say_whole
from ropeproof.verify.context import (
    DOUBT,
    LEAST_HELP,
    ContextCurve,
    ContextStudy,
    CopyingHead,
    Finalist,
    blame_sentence,
    break_sentences,
)
from ropeproof.verify.lengths import Point

LEAST_SHOWN = 0.05


def show(study: ContextStudy) -> None:
    for sentence in break_sentences(study):
        say(sentence)
    for curve in study.curves:
        say(f"\nRoPE: {curve.rope}")
        _show_curve(curve)
        if curve.heads:
            _show_heads(curve, with_planes=curve is study.curves[0])
    if study.finalists:
        _show_search(study)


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
        say(f"A window of {blind[0].window:,} tokens hides the far needles from {names}.")
    if shielding:
        say(blame_sentence(shielding))
    elif not curve.rows:
        say("These gaps are forecasts. Only a real run tests whether the heads are to blame.")


def _planes(head: CopyingHead) -> str:
    return ", ".join(
        f"{'unrotated' if each.plane is None else each.plane} ({each.share:.0%})"
        for each in head.planes[:2]
        if each.share >= LEAST_SHOWN
    )


def _show_search(study: ContextStudy) -> None:
    own, best = study.finalists[0], study.recommended
    how = "Real runs" if own.measured else "Forecasts, which no real run has confirmed,"
    say()
    say(f"{how} at {study.target_length:,} tokens and at 256, on text that the search did not see:")
    print_table(
        ["RoPE", "accuracy", "95% interval", "at 256", "perplexity", "at 256"],
        map(_finalist, study.finalists),
    )
    if best is None:
        is_ahead = any(each.accuracy >= own.accuracy + LEAST_HELP for each in study.finalists)
        say(f"No setting clearly helps at this length, so none is recommended.{DOUBT * is_ahead}")
        return
    still = ", which is still below the break level" * (best.accuracy < (study.break_level or 0))
    say(
        f"Recommended: {best.rope}. It takes accuracy from {own.accuracy:.2f} to "
        f"{best.accuracy:.2f}{still}. Load the model with these rope_parameters:"
    )
    say_whole(json.dumps(best.rope_parameters))


def _finalist(each: Finalist) -> list[str | None]:
    interval = _interval(each) if each.measured else None
    perplexities = (f"{x:,.1f}" if x else None for x in (each.perplexity, each.short_perplexity))
    return [each.rope, _share(each.accuracy), interval, _share(each.short_accuracy), *perplexities]


def _interval(result: Point | Finalist) -> str:
    return f"{result.low:.2f} to {result.high:.2f}"


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"
