"""A study of a context in words and tables."""

from ropeproof.verify.context.advice import advice_sentences, loading_code
from ropeproof.verify.context.copying_heads import CopyingHead
from ropeproof.verify.context.curves import ContextCurve
from ropeproof.verify.context.findings import blame_sentence, break_sentences
from ropeproof.verify.context.study import ContextStudy
from ropeproof.verify.showing.text import Lines, Table, Verbatim
from ropeproof.verify.support.places import hub_address

LEAST_SHOWN = 0.05


def context_lines(study: ContextStudy) -> Lines:
    if study.finalists:
        yield "\n".join(advice_sentences(study)) + "\n"
    yield "\n".join(break_sentences(study))
    for curve in study.curves:
        yield f"\nRoPE: {curve.rope}"
        yield from _curve(curve)
        if curve.heads:
            yield from _heads(curve, with_planes=curve is study.curves[0])
    if study.finalists:
        yield from _finalists(study)
    if study.recommended and study.source:
        yield "\nLoad the recommended model so, and keep it with save_pretrained:"
        yield Verbatim(
            loading_code(*hub_address(study.source), study.recommended.rope_parameters, study.dtype)
        )


def _curve(curve: ContextCurve) -> Lines:
    """Past the real runs, the forecast is shown at each doubling."""
    rows = {row.n: row for row in curve.rows}
    forecast = {point.n: point.accuracy for point in curve.forecast}
    cached = {point.n: point.accuracy for point in curve.cached}
    deep = {(point.n, point.depth): point.accuracy for point in curve.depths}
    depths, lengths = sorted({depth for _, depth in deep}), sorted({*rows, *forecast})
    if not rows:
        yield Table(["n", "forecast"], ([n, _share(forecast[n])] for n in lengths))
        return

    def line(n: int) -> list[object]:
        row = rows.get(n)
        measured = [_share(row.accuracy), f"{row.low:.2f} to {row.high:.2f}"] if row else [None] * 2
        others = [cached.get(n)] * bool(cached) + [forecast.get(n)]
        return [n, *measured, *map(_share, [*others, *(deep.get((n, d)) for d in depths)])]

    columns = ["n", "accuracy", "95% interval", *["cached"] * bool(cached), "forecast"]
    yield Table(
        [*columns, *(f"{depth:.0%} in" for depth in depths)],
        (line(n) for n in lengths if n in rows or n.bit_count() == 1),
    )


def _heads(curve: ContextCurve, with_planes: bool) -> Lines:
    shielding, lengths = curve.shielding, [row.n for row in curve.heads[0].rows]
    broken = curve.measured_break if curve.rows else curve.forecast_break
    far = shielding.n if shielding else next(n for n in lengths if n >= (broken or lengths[-1]))
    shown = sorted({lengths[0], far})
    yield ""
    yield Table(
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
        yield f"A window of {blind[0].window:,} tokens hides the far needles from {names}."
    if shielding:
        yield blame_sentence(shielding)
    elif not curve.rows:
        yield "These gaps are forecasts. Only a real run tests whether the heads are to blame."


def _planes(head: CopyingHead) -> str:
    return ", ".join(
        f"{'unrotated' if each.plane is None else each.plane} ({each.share:.0%})"
        for each in head.planes[:2]
        if each.share >= LEAST_SHOWN
    )


def _finalists(study: ContextStudy) -> Lines:
    how = "Real runs" if study.finalists[0].measured else "Forecasts"
    yield f"\n{how} on text that the search did not see:"
    yield Table(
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
    yield (
        "Near is a passage from 300 tokens back. Middle is needles a quarter, half and three "
        "quarters of the way in, and far is needles at the start."
    )


def _share(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"
