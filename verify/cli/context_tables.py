"""What `ropeproof lengths` prints for a language model."""

from ropeproof.verify.cli.output import print_table, say, say_whole
from ropeproof.verify.context.advice import advice_sentences, loading_code
from ropeproof.verify.context.copying_heads import CopyingHead
from ropeproof.verify.context.curves import ContextCurve
from ropeproof.verify.context.findings import blame_sentence, break_sentences
from ropeproof.verify.context.study import ContextStudy
from ropeproof.verify.lengths.breaks import Point
from ropeproof.verify.support.places import hub_address

LEAST_SHOWN = 0.05


def show(study: ContextStudy, model: str, dtype: str) -> None:
    if study.finalists:
        say("\n".join(advice_sentences(study)) + "\n")
    say("\n".join(break_sentences(study)))
    for curve in study.curves:
        say(f"\nRoPE: {curve.rope}")
        _show_curve(curve)
        if curve.heads:
            _show_heads(curve, with_planes=curve is study.curves[0])
    if study.finalists:
        _show_finalists(study)
    if study.recommended:
        say("\nLoad the recommended model so, and keep it with save_pretrained:")
        say_whole(loading_code(*hub_address(model), study.recommended.rope_parameters, dtype))


def _show_curve(curve: ContextCurve) -> None:
    """Past the real runs, the forecast is shown at each doubling."""
    rows = {row.n: row for row in curve.rows}
    forecast = {point.n: point.accuracy for point in curve.forecast}
    cached = {point.n: point.accuracy for point in curve.cached}
    deep = {(point.n, point.depth): point.accuracy for point in curve.depths}
    depths, lengths = sorted({depth for _, depth in deep}), sorted({*rows, *forecast})
    if not rows:
        print_table(["n", "forecast"], ([n, _share(forecast[n])] for n in lengths))
        return

    def line(n: int) -> list[object]:
        measured = [_share(rows[n].accuracy), _interval(rows[n])] if n in rows else [None, None]
        others = [cached.get(n)] * bool(cached) + [forecast.get(n)]
        return [n, *measured, *map(_share, [*others, *(deep.get((n, d)) for d in depths)])]

    columns = ["n", "accuracy", "95% interval", *["cached"] * bool(cached), "forecast"]
    print_table(
        [*columns, *(f"{depth:.0%} in" for depth in depths)],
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


def _show_finalists(study: ContextStudy) -> None:
    how = "Real runs" if study.finalists[0].measured else "Forecasts"
    say(f"\n{how} on text that the search did not see:")
    print_table(
        ["RoPE", "n", "near", "middle", "far", "perplexity"],
        (
            [
                each.rope,
                row.n,
                *map(_share, (row.near, row.middle, row.far)),
                f"{row.perplexity:,.1f}",
            ]
            for each in study.finalists
            for row in each.skills
        ),
    )
    say(
        "Near is a passage from 300 tokens back. Middle is needles a quarter, half and three "
        "quarters of the way in, and far is needles at the start."
    )


def _interval(result: Point) -> str:
    return f"{result.low:.2f} to {result.high:.2f}"


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"
