"""A language model's curve beside plain forward passes, and its forecast beside the real run."""

from functools import partial

import torch

from benchmarks.harness import Case
from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.examiner import Examiner
from ropeproof.verify.context.needles import SCORED
from ropeproof.verify.context.sheets import SHORT
from ropeproof.verify.context.sittings import COPY, Plan, Subject
from ropeproof.verify.context.trials import usual_lengths
from ropeproof.verify.models import load_model, quick_linear

PYTHIA, SMOL = "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M"


def ready(name, texts):
    model = LongModel(load_model(name))
    model.check_forecast()
    return model, NeedleTest(filler_for(model.model.config), texts)


def whole_curve(name, longest, texts):
    """The real run of `copy`: depths, heads and shields included."""
    model, test = ready(name, texts)
    subjects = {COPY: Subject.of(COPY, SHORT, model, test, 0.5)}
    examiner = Examiner(test, subjects, [COPY], Plan(usual_lengths(longest), forecast=()))
    return partial(examiner.sit, model)


def plain_passes(name, length, texts):
    """With logits for the scored tokens alone."""
    model, test = ready(name, texts)
    ids = torch.as_tensor(test.filler.ids[: texts * length]).view(texts, 1, length)
    run = torch.no_grad()(partial(model.model, use_cache=False, logits_to_keep=SCORED))
    return lambda: [run(row) for row in ids]


def at(method, name, lengths, texts):
    model, test = ready(name, texts)
    return partial(method, test, model, lengths)


def by_mkl(*arguments):
    quick_linear.IS_NEEDED = False
    return at(*arguments)


def cases(key, name, longest, texts):
    short, measured = name.split("/")[1], partial(at, NeedleTest.measure, name, [8192], texts)
    plain = "forward passes at that length", partial(plain_passes, name, longest, texts)
    curve = f"{short}: accuracy at every length to {longest:,}, with depths, heads and shields"
    yield f"{key}-curve", Case(curve, partial(whole_curve, name, longest, texts), *plain)
    for case, lengths, words in (
        ("forecast", [8192], "at"),
        ("all-forecasts", usual_lengths(8192), "of every length to"),
    ):
        forecast = partial(at, NeedleTest.forecast, name, lengths, texts)
        title = f"{short}: the forecast {words} 8,192"
        yield f"{key}-{case}", Case(title, forecast, "measuring 8,192", measured)


CASES = dict([*cases("pythia", PYTHIA, 4096, 3), *cases("smollm", SMOL, 8192, 1)])


MEASURING = NeedleTest.measure, PYTHIA, [2048], 3
CASES["pythia-linear"] = Case(
    "pythia-70m: measuring 2,048",
    partial(at, *MEASURING),
    "the same with torch's usual linear layers",
    partial(by_mkl, *MEASURING),
)
