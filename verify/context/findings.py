"""A context study's findings in plain words, which the command prints and the report shows."""

from ropeproof.verify.context.copying_heads import Shielding
from ropeproof.verify.context.curves import ContextCurve
from ropeproof.verify.context.passes import NEAR
from ropeproof.verify.context.study import ContextStudy
from ropeproof.verify.lengths.breaks import BREAKING, Break

DOUBT = " The lead is within sampling error: more samples may tell."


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
        "The test is to copy needles, runs of random tokens, from the start of a text. "
        f"A break is where accuracy first falls below {study.break_level:.2f}. The "
        f"{'unchanged ' * several}model has {study.short_accuracy:.2f} at 256 tokens. All figures "
        f"are sampled, on {study.texts} text{'s' * (study.texts > 1)}.",
    ]


def blame_sentence(found: Shielding) -> str:
    """Whether the copying heads, which have just been listed, cause the break."""
    is_ahead = not found.confirmed and found.named > max(found.others, found.unshielded)
    doubted = "These heads may be to blame" if is_ahead else "No head is to blame"
    verdict = "These heads give way" if found.confirmed else doubted
    return (
        f"{verdict}. At {found.n:,} tokens, accuracy is {found.unshielded:.2f}. Hiding the text "
        f"between the needles and the last {NEAR} tokens from these heads gives {found.named:.2f}, "
        f"from as many others {found.others:.2f}, and from all heads {found.every_head:.2f}."
        f"{DOUBT * is_ahead}"
    )


def _breaks(curve: ContextCurve, level: float, named: bool) -> str:
    said = [f"[{curve.rope}]"] * named
    if not curve.is_static:
        said += [
            "Its angles change with the input's length, so a cache holds keys of other angles."
        ]
    if curve.cached:
        said += [f"Measured through a cache: copying {Break(curve.cached, level).course(BREAKING)}"]
    how = "" if curve.is_static else " in one pass"
    if curve.rows:
        said += [f"Measured{how}: copying {Break(curve.rows, level).course(BREAKING)}"]
    if curve.forecast:
        said += [f"Forecast{how}: copying {Break(curve.forecast, level).course(BREAKING)}"]
    else:
        said += [f"There is no forecast for this model: {curve.no_forecast_reason}."]
    guess = "its stated context"
    if curve.rule_length != curve.stated_length:
        guess = f"from the change of base. The stated context is {curve.stated_length:,}"
    return " ".join([*said, f"The configuration alone suggests {curve.rule_length:,}, {guess}."])
