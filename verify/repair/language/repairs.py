"""A whole repair of a language model, with every refusal before the long work."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import torch

from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.arguments import expanded
from ropeproof.verify.context.choosing import fitting_tests
from ropeproof.verify.context.filler import Filler, Passages, filler_for
from ropeproof.verify.context.journal import journal_for
from ropeproof.verify.context.long_model import MAX_LENGTH, LongModel
from ropeproof.verify.context.memory import check_memory
from ropeproof.verify.context.settings import configured, label, rope_parameters, stated_length
from ropeproof.verify.context.sheets import SHORT, SHORT_RUN
from ropeproof.verify.context.trials import NeedleTest
from ropeproof.verify.models.configs import ConfigReader
from ropeproof.verify.models.loading import resolve_device
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer
from ropeproof.verify.repair.language.angles import trained_context
from ropeproof.verify.repair.language.judging import Judge
from ropeproof.verify.repair.language.memory import check_room
from ropeproof.verify.repair.language.mending import Mending, Recipe
from ropeproof.verify.repair.language.projections import unrepairable
from ropeproof.verify.repair.language.results import LanguageRepair
from ropeproof.verify.repair.language.texts import SIZE
from ropeproof.verify.serving.engines import servings
from ropeproof.verify.serving.folder import check_out, write_served
from ropeproof.verify.showing.answers import with_result
from ropeproof.verify.support.progress import Progress, silent

RECIPE = Recipe()
TEXTS, MAX_LOSS = 8, 0.03
LEAST_TEXT = 16_384
"""Of the user's own, in tokens. The fit would learn less by heart."""


class _Rejected(Exception):
    """Leaves the journal's block, and keeps its files for a run with another limit."""


def repair_language_model(
    model: Model,
    max_length: int,
    out: str | Path,
    *,
    text: Passages | None = None,
    chat: bool = False,
    max_loss: float = MAX_LOSS,
    texts: int = TEXTS,
    seed: int = 0,
    tokenizer: Tokenizer | None = None,
    dtype: torch.dtype = torch.float32,
    device: str = "cpu",
    progress: Progress = silent,
) -> LanguageRepair:
    """Fit a copy for `max_length` tokens, and write it into `out` if real runs bear it out."""
    opened, out = OpenModel.of(model, tokenizer, device, dtype=dtype).unwrapped(), expanded(out)
    _check(opened, max_length, max_loss, texts)
    check_out(opened, out)
    if opened.is_named:
        check_room(opened.config, resolve_device(device), dtype, RECIPE.texts, is_loaded=False)
    else:
        check_room(opened.config, opened.model.device, opened.model.dtype, RECIPE.texts, True)
    seen, unseen = _fillers(opened, text, max_length, chat)
    giving = NeedleTest(unseen, texts, seed, progress)
    tests, notes = fitting_tests((), giving, SHORT, in_full=False)
    original = LongModel(opened)
    if original.why_in_order:
        raise unrepairable(original.why_in_order)
    if (context := trained_context(original)) < SHORT_RUN:
        raise unrepairable(f"its context of {context} tokens is under {SHORT_RUN}")
    check_memory(original.model, [max_length], cached=True)
    mending = Mending(original, max_length, RECIPE, seed)

    asked = [opened.digest().hex(), original.description, repr(RECIPE), max_length, seen.ids, seed]
    with suppress(_Rejected), journal_for(asked, progress) as journal:
        judge = Judge.of(original, replace(giving, journal=journal), [*tests], max_length)
        short = mending.texts(seen, journal, progress)
        repaired = mending.run(short, seen, journal, progress)
        progress("Running the original on long inputs.")
        before, cut = judge.card(original), judge.cut(original)
        progress("Running the repaired model on long inputs.")
        own = journal.of_weights(repaired.opened.digest())
        after = replace(judge, giving=replace(giving, journal=own)).card(repaired)
        if failed := ", ".join(test.name for test in tests if test not in before):
            notes += (f"The original fails these at {SHORT} tokens, so they end there: {failed}.",)
        result = LanguageRepair(
            context,
            max_length,
            rope_parameters(repaired.model.config),
            judge.comparisons(before, after, max_loss),
            judge.perplexities(before, cut, after),
            judge.gains(before, after),
            max_loss,
            texts,
            notes,
            out,
        )
        if not result:
            raise _Rejected
        try:
            result = _written(result, repaired, label(mending.rope), seed)
        except (OSError, InputError, RunError) as error:
            raise with_result(error, result) from error.__cause__
    return result


def _check(opened: OpenModel, max_length: int, max_loss: float, texts: int) -> None:
    ConfigReader(opened.config).layers(None)  # refuses a model without RoPE
    if not rope_parameters(opened.config):
        raise InputError(
            f"A {opened.config.model_type} model's angles are fixed, so it cannot be repaired as a "
            "language model. For the model of a task, add `task=`."
        )
    own = stated_length(configured(opened.config, {}))
    if not own < max_length <= MAX_LENGTH:
        raise InputError(
            f"This model's context is {own:,} tokens. Give a `max_length=` above that, and of "
            f"{MAX_LENGTH:,} at most."
        )
    if not max_loss >= 0:
        raise InputError(f"`max_loss=` is a share of 0 or more, such as 0.05, not {max_loss:g}.")
    if texts < 2:
        raise InputError("A gain cannot be told from chance on one text. Raise `prefixes=`.")


def _fillers(
    opened: OpenModel, text: Passages | None, max_length: int, chat: bool
) -> tuple[Filler, Filler]:
    """For the fit and for the real runs. They share no text, and no word of a needle.

    The real runs get the end of the user's text if there is enough for both.
    """
    given = filler_for(opened, text, chat=chat)
    if text is None:
        seen, unseen = given.split(0)
    elif (size := len(given.ids)) < LEAST_TEXT:
        raise InputError(
            f"There is too little text: {size:,} tokens, where a fit needs {LEAST_TEXT:,}.\n"
            "Give more, or leave out `inputs=` to fit on the model's own samples."
        )
    elif size < LEAST_TEXT + max_length:
        seen, (_, unseen) = given.split(size)[0], filler_for(opened, chat=chat).split(0)
    else:
        share = max(LEAST_TEXT, min(size // 2, RECIPE.texts * SIZE))
        seen, unseen = given.split(min(share, size - max_length))
    if len(unseen.ids) < max_length:
        raise InputError(
            f"The built-in text has {len(unseen.ids):,} tokens, too few for the real runs.\n"
            f"Give {LEAST_TEXT + max_length:,} or more with `inputs=`, or lower `max_length=`."
        )
    return seen, unseen


def _written(result: LanguageRepair, repaired: LongModel, rope: str, seed: int) -> LanguageRepair:
    config, length = repaired.model.config, result.max_length
    details = {"seed": seed, "tests": result.tests, "perplexity": result.perplexity}
    write_served(repaired.opened, config, length, result.out, details, origin="repaired")
    dtype = str(repaired.model.dtype).removeprefix("torch.")
    return replace(result, serving=servings(result.out, length, {rope: config}, dtype))
