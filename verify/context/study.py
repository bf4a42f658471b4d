"""A whole study of a language model's context, with every refusal before the long work."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from transformers import PreTrainedConfig

from ropeproof.theory import InputError, RunError
from ropeproof.theory.support.arguments import checked, expanded
from ropeproof.theory.support.ranges import Lengths
from ropeproof.verify.context.choosing import fitting_tests, named_tests
from ropeproof.verify.context.examiner import Examiner
from ropeproof.verify.context.extension import UNCHANGED, confirmed, find_finalists, split_test
from ropeproof.verify.context.filler import Passages, filler_for
from ropeproof.verify.context.journal import journal_for
from ropeproof.verify.context.long_model import MAX_LENGTH, LongModel
from ropeproof.verify.context.marks import Mark
from ropeproof.verify.context.memory import check_memory
from ropeproof.verify.context.replies import write_replies
from ropeproof.verify.context.results import ContextStudy
from ropeproof.verify.context.settings import Setting, configured, label, stated_length
from ropeproof.verify.context.sheets import SHORT, SHORT_RUN
from ropeproof.verify.context.sittings import COPY, Plan, Subject
from ropeproof.verify.context.tests.stated import StatedTest
from ropeproof.verify.context.trials import (
    HORIZON,
    NeedleTest,
    checked_lengths,
    text_count,
    usual_lengths,
)
from ropeproof.verify.lengths.curve import PREFIXES, SAMPLES
from ropeproof.verify.models.configs import ConfigReader
from ropeproof.verify.models.opened import Model, OpenModel, Tokenizer
from ropeproof.verify.serving.engines import servings
from ropeproof.verify.serving.folder import check_out, write_served
from ropeproof.verify.showing.answers import with_result
from ropeproof.verify.support.places import check_file
from ropeproof.verify.support.progress import Progress, silent

USUAL_LONGEST = 8192
MAX_SETTINGS = 20


@checked
def study_context(
    model: Model,
    lengths: Lengths | None = None,
    *,
    tests: Iterable[str | Path] | str | Path = (),
    chat: bool = False,
    rope: Iterable[Setting] = (),
    text: Passages | None = None,
    tokenizer: Tokenizer | None = None,
    forecast_only: bool = False,
    longest_run: int = USUAL_LONGEST,
    target_length: int | None = None,
    out: str | Path | None = None,
    replies: str | Path | None = None,
    break_share: float = 0.5,
    samples: int = SAMPLES,
    prefixes: int = PREFIXES,
    seed: int = 0,
    dtype: torch.dtype = torch.float32,
    device: str = "cpu",
    progress: Progress = silent,
) -> ContextStudy:
    """Measure, forecast and explain each test against length, as it is and under each of `rope`.

    By default, real runs go to twice the stated context or `longest_run`, whichever is less, and
    the forecast to 131,072. With `target_length`, the best setting for that length is sought too,
    and the model is written under it into `out`. `dtype` and `device` apply to a model that is
    given by name.
    """
    if not 0 < break_share < 1:
        raise InputError(f"The break's share must lie between 0 and 1, not {break_share}.")
    named = named_tests([tests] if isinstance(tests, str | Path) else tests or ())
    opened = OpenModel.of(model, tokenizer, device, dtype=dtype).unwrapped()
    settings = [rope] if isinstance(rope, str | Mapping) else [*(rope or ())]
    _check_settings(opened.config, settings)
    plan = _plan(opened.config, settings, lengths, longest_run)
    plan = replace(plan, measured=[] if forecast_only else plan.measured, failed_too=bool(named))
    filler = filler_for(opened, text, chat=chat)
    giving = NeedleTest(filler, text_count(samples, prefixes), seed, progress)
    giving.check_text(max(SHORT, min(plan.forecast[-1], SHORT_RUN), *plan.measured))
    if target_length is not None:
        if not SHORT_RUN <= target_length <= MAX_LENGTH:
            raise InputError(f"The target length runs from {SHORT_RUN} to {MAX_LENGTH:,}.")
        configured(opened.config, {"rope_type": "default"})
        split_test(giving, target_length, not forecast_only)
    _check_outputs(opened, out, replies, target_length, forecast_only)
    shortest = min(plan.forecast[0], target_length or MAX_LENGTH)
    chosen, notes = fitting_tests(named, giving, shortest, in_full=replies is not None)

    own = LongModel(opened)
    if forecast_only or target_length:
        own.check_forecast()
    models = [(UNCHANGED, own), *((label(each), own.under(each)) for each in settings)]
    if not forecast_only:
        cached = bool(target_length) or not all(each.is_static for _, each in models)
        cached |= any(isinstance(test, StatedTest) for test in chosen)
        check_memory(own.model, [*plan.measured, target_length or 0], cached)

    asked: list[object] = [opened.digest().hex(), *(each.description for _, each in models)]
    asked += [test.name for test in chosen]
    asked += [repr(plan), filler.ids, chat, target_length, giving.texts, seed]
    with journal_for(asked, progress) as journal:
        giving = replace(giving, journal=journal)
        subjects = {
            test: Subject.of(test, short, own, giving, break_share)
            for test, short in ({COPY: SHORT} | chosen).items()
        }
        examiner, curves = Examiner(giving, subjects, [*chosen], plan), []
        marks: list[tuple[dict[str, str], Mark]] = []
        for name, each in models:
            if settings:
                progress(f"RoPE setting: {name}")
            sittings = examiner.sit(each)
            curves.append(examiner.curve(name, each, sittings))
            for test in chosen if replies else ():
                marks += (({"rope": name, "test": test.name}, m) for m in sittings[test].whole.each)
        copying = subjects[COPY]
        short = copying.traced.accuracy, copying.break_level, giving.texts
        study = ContextStudy(*short, (*curves,), target_length, notes=notes)
        study = replace(study, out=None if out is None else expanded(out))
        if target_length:
            aims = [subjects[test].standard for test in chosen if subjects[test].standard.is_passed]
            found = find_finalists(own, giving, aims, target_length, not forecast_only)
            study = replace(study, finalists=found, recommended=next(iter(confirmed(found)), None))
        try:
            if replies is not None:
                write_replies(expanded(replies), marks, filler.speller)
            return _written(study, opened)
        except (OSError, InputError, RunError) as error:
            raise with_result(error, study) from error.__cause__


def _written(study: ContextStudy, opened: OpenModel) -> ContextStudy:
    best, length = study.recommended, study.target_length
    if not (study.out and best and length):
        return study
    details = {"rope": best.rope, "skills": best.skills, "losses": best.losses}
    write_served(opened, best.config, length, study.out, details)
    ranked = {each.rope: each.config for each in confirmed(study.finalists)}
    dtype = str(opened.model.dtype).removeprefix("torch.")
    return replace(study, serving=servings(study.out, length, ranked, dtype))


def _plan(
    config: PreTrainedConfig, settings: Sequence[Setting], lengths: Lengths | None, longest: int
) -> Plan:
    if lengths is not None:
        return Plan(given := checked_lengths(lengths), given)
    stated = max(stated_length(config, setting) for setting in (None, *settings))
    usual = usual_lengths(max(min(2 * stated, longest), SHORT_RUN))
    return Plan(usual, usual, [n for n in usual_lengths(HORIZON) if n > usual[-1]], sparing=True)


def _check_outputs(
    opened: OpenModel,
    out: str | Path | None,
    replies: str | Path | None,
    target_length: int | None,
    forecast_only: bool,
) -> None:
    if forecast_only and (out, replies) != (None, None):
        option = "`replies=`" if out is None else "`out=`"
        raise InputError(f"{option} needs real runs. Leave it out, or `forecast_only=`.")
    if out is not None:
        if target_length is None:
            raise InputError(
                "`out=` is for the model that a search recommends. Add `target_length=`."
            )
        check_out(opened, expanded(out))
    if replies is not None:
        check_file(expanded(replies))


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
