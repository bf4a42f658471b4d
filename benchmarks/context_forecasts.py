"""Each test's forecast length beside its measured effective length.

The method was fixed on Pythia-70m, so that model is not judged. The forecast and the real run share
no text, key or token of a needle. Each real run goes on past 1.3 times its forecast, or for
`copy` and `near` the greater of theirs. The baselines need only the configuration.
"""

from bisect import bisect_left
from functools import partial

from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.scores import Standard
from ropeproof.verify.context.sheets import SHORT
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.copying import CopyingTest
from ropeproof.verify.context.trials import usual_lengths

TEXTS, BEYOND, LONGEST = 16, 1.3, 12_288
ALL, COPYING = ("copy", "near", "lookup"), ("copy", "near")
SETTINGS = {
    "pythia-31m": ("EleutherAI/pythia-31m", None, COPYING),
    "pythia-31m-base": ("EleutherAI/pythia-31m", "base=3000", COPYING),
    "pythia-31m-llama3": ("EleutherAI/pythia-31m", "llama3=2", COPYING),
    "pythia-160m-base": ("EleutherAI/pythia-160m", "base=3000", ALL),
    "pythia-160m-yarn": ("EleutherAI/pythia-160m", "yarn=2", COPYING),
    "smollm-base": ("HuggingFaceTB/SmolLM-135M", "base=2000", ALL),
    "smollm-unchanged": ("HuggingFaceTB/SmolLM-135M", None, ALL),
    "smollm2-unchanged": ("HuggingFaceTB/SmolLM2-135M", None, COPYING),
}


def reaches(unchanged, model, giving, lengths, feeding):
    """Of each test in `lengths`, against the unchanged model on the same texts."""
    others = feeding == "forecast"
    found = giving.run(model, [giving.ask(t, own, others) for t, own in lengths.items()], feeding)
    short = giving.run(unchanged, [giving.ask(t, [SHORT], others) for t in lengths], feeding)
    for test, marks, at_short in zip(lengths, found, short, strict=True):
        standard = Standard(test, at_short, giving.guess(unchanged, test, SHORT))
        yield standard.reach(marks), {point.n: round(point.accuracy, 3) for point in marks.points()}


def judge(name, setting, names):
    unchanged, tests = LongModel(name), [TESTS[each] for each in names]
    model, filler = unchanged.under(setting) if setting else unchanged, filler_for(unchanged)
    short, real = (NeedleTest(half, TEXTS) for half in filler.split(len(filler.ids) // 2))
    grid = usual_lengths(min(2 * model.stated_length, LONGEST))
    foreseen = [*reaches(unchanged, model, short, dict.fromkeys(tests, grid), "forecast")]
    ends = {
        t: BEYOND * (reach.length or SHORT) for t, (reach, _) in zip(tests, foreseen, strict=True)
    }
    shared = max(end for test, end in ends.items() if isinstance(test, CopyingTest))
    ends |= {test: shared for test in tests if isinstance(test, CopyingTest)}
    lengths = {test: grid[: bisect_left(grid, end) + 1] for test, end in ends.items()}
    measured = reaches(unchanged, model, real, lengths, "whole")
    for test, (reach, rows), (forecast, points) in zip(tests, measured, foreseen, strict=True):
        yield {
            "model": name,
            "rope": setting or "unchanged",
            "test": test.name,
            "measured": reach.length,
            "at_least": reach.is_open,
            "band": reach.band,
            "forecast": forecast.length,
            "stated": model.stated_length,
            "rule": model.rule_length,
            "accuracy": rows,
            "forecast_accuracy": points,
        }


CASES = {key: partial(judge, *case) for key, case in SETTINGS.items()}
