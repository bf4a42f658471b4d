"""A context study's findings in plain words, which the command prints and the report shows."""

from collections.abc import Sequence

from ropeproof.theory import checked
from ropeproof.verify.context.copying_heads import Shielding
from ropeproof.verify.context.curves import ContextCurve, ForecastPoint
from ropeproof.verify.context.study import ContextStudy
from ropeproof.verify.lengths import Point

COARSE = 1.5
"""Between lengths that are further apart, an interpolated break would mislead."""
DOUBT = " The lead is within sampling error: more samples may tell."


@checked
def break_sentences(study: ContextStudy) -> list[str]:
    """Where each curve breaks, and what that means."""
    if study.break_level is None:
        return [
            f"This model does not copy: it gets {study.short_accuracy:.2f} of the needles' tokens "
            "at 256 tokens. So it has no break, and no setting is sought."
        ]
    several = len(study.curves) > 1
    return [
        *(_breaks(each, study.break_level, named=several) for each in study.curves),
        f"A break is where accuracy first falls below {study.break_level:.2f}. The "
        f"{'unchanged ' * several}model has {study.short_accuracy:.2f} at 256 tokens. All figures "
        f"are sampled, on {study.texts} text{'s' * (study.texts > 1)}.",
    ]


@checked
def blame_sentence(found: Shielding) -> str:
    """Whether the copying heads, which have just been listed, cause the break."""
    is_ahead = not found.confirmed and found.named > max(found.others, found.unshielded)
    doubted = "These heads may be to blame" if is_ahead else "No head is to blame"
    verdict = "These heads give way" if found.confirmed else doubted
    return (
        f"{verdict}. At {found.n:,} tokens, accuracy is {found.unshielded:.2f}. Shielding "
        f"{'them' if found.confirmed else 'these'} from the far filler gives {found.named:.2f}, "
        f"shielding as many others {found.others:.2f}, and all heads {found.every_head:.2f}."
        f"{DOUBT * is_ahead}"
    )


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
