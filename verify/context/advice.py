"""What a search recommends, in plain words: the gain, every loss, and how to load it."""

from ropeproof.verify.context.extension import Finalist
from ropeproof.verify.context.passes import CHUNK
from ropeproof.verify.context.settings import Parameters
from ropeproof.verify.context.skills import COPYING, Loss
from ropeproof.verify.context.study import ContextStudy

NAMES = {
    "near": "copying a near passage",
    "middle": "copying from the middle",
    "far": "copying from the start",
    "perplexity": "perplexity",
}


def advice_sentences(study: ContextStudy) -> list[str]:
    """Of a study that made a search."""
    own, *others = study.finalists
    best = study.recommended or max(others, key=lambda each: each.gain - each.loss, default=None)
    if best is None:
        return ["Nothing is recommended: this model takes none of the settings that were tried."]
    needles = f"needles from {_by_depth(own)} to {_by_depth(best)}"
    near = f"a near passage from {own.skills[-1].near:.2f} to {best.skills[-1].near:.2f}"
    weak = best.accuracy < (study.break_level or 0)
    return [
        f"{_verdict(study, best)} At {study.target_length:,} tokens it takes the copying of "
        f"{needles}, and of {near}." + " At some depths that is below the break level." * weak,
        f"At worst, it loses this: {'; '.join(map(_loss, best.losses))}."
        if best.losses
        else "It loses nothing at any length tried.",
        f"Over all lengths and skills it gains {best.gain:.2f} and loses {best.loss:.2f}. "
        + (
            f"It was run on unseen text, through a cache, in chunks of {CHUNK} tokens."
            if best.measured
            else "Only real runs can confirm it."
        ),
    ]


def loading_code(model: str, revision: str | None, rope: Parameters | None, dtype: str) -> str:
    """Through the configuration, since an old `rope_scaling` in config.json would win over a new
    key there, and a multimodal model refuses the keyword.
    """
    source = f"{model!r}" + (f", revision={revision!r}" if revision else "")
    options = f"config=config, dtype={dtype!r}"
    return "\n".join(
        [
            "from transformers import AutoConfig, AutoModelForCausalLM",
            f"config = AutoConfig.from_pretrained({source})",
            f"config.get_text_config().rope_parameters = {rope!r}",
            f"model = AutoModelForCausalLM.from_pretrained({source}, {options})",
        ]
    )


def _verdict(study: ContextStudy, best: Finalist) -> str:
    if study.recommended:
        return f"Recommended: {best.rope}."
    why = best.objection if best.measured else "a forecast confirms no setting"
    return f"Nothing is recommended: {why}. The best one found is {best.rope}."


def _by_depth(finalist: Finalist) -> str:
    shares = [finalist.rows[-1].accuracy, *(point.accuracy for point in finalist.depths)]
    least, most = f"{min(shares):.2f}", f"{max(shares):.2f}"
    return least if least == most else f"{least} at the hardest depth ({most} at the easiest)"


def _loss(loss: Loss) -> str:
    form = ".2f" if loss.skill in COPYING else ",.1f"
    change = f"from {loss.before:{form}} to {loss.after:{form}}"
    return f"{NAMES[loss.skill]} goes {change} at {loss.n:,} tokens"
