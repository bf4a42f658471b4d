"""What a search recommends, in plain words: the gain, and every loss."""

from ropeproof.verify.context.extension import Finalist
from ropeproof.verify.context.findings import range_sentence
from ropeproof.verify.context.passes import CHUNK
from ropeproof.verify.context.results import ContextStudy
from ropeproof.verify.context.skills import Loss
from ropeproof.verify.context.tests.copying import PROSE


def advice_sentences(study: ContextStudy) -> list[str]:
    """Of a study that has a target length."""
    if not study.finalists:
        return ["Nothing is recommended: there is no test on which a setting could be judged."]
    own, *others = study.finalists
    best = study.recommended or max(others, key=lambda each: each.gain - each.loss, default=None)
    if best is None:
        return ["Nothing is recommended: this model takes none of the settings that were tried."]
    before, after = own.skills[-1], best.skills[-1]
    names = (score.name for score in best.tests)
    gains = ", ".join(f"{name} from {before[name]:.2f} to {after[name]:.2f}" for name in names)
    is_short = not all(score.reach.is_open for score in best.tests)
    return [
        f"{_verdict(study, best)} At {study.target_length:,} tokens it takes {gains}.",
        f"[{best.rope}] {range_sentence(best.tests)}"
        + " So it does not reach the target on every test." * is_short,
        f"At worst, it loses this: {'; '.join(map(_loss, best.losses))}."
        if best.losses
        else "It loses nothing at any length tried.",
        f"Over all lengths, on these tests and perplexity, it gains {best.gain:.2f} and loses "
        f"{best.loss:.2f}. "
        + (
            f"It was run on unseen text, through a cache, in chunks of {CHUNK} tokens."
            if best.measured
            else "Only real runs can confirm it."
        ),
    ]


def _verdict(study: ContextStudy, best: Finalist) -> str:
    if study.recommended:
        return f"Recommended: {best.rope}."
    why = best.objection if best.measured else "a forecast confirms no setting"
    return f"Nothing is recommended: {why}. The best one found is {best.rope}."


def _loss(loss: Loss) -> str:
    form = ",.1f" if loss.skill == PROSE.name else ".2f"
    change = f"from {loss.before:{form}} to {loss.after:{form}}"
    return f"{loss.skill} goes {change} at {loss.n:,} tokens"
