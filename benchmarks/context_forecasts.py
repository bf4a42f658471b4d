"""A language model's forecast breaks beside measured ones.

The method was fixed on Pythia-70m, so that model is not judged. The forecast and the real run share
no text and no token of a needle. Each real run goes on to 1.6 times the forecast break. The
baselines need only the configuration.
"""

from functools import partial

from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.lengths.breaks import first_fall
from ropeproof.verify.models import load_model

TEXTS = 12
GRID = [round(256 * 2 ** (step / 4)) for step in range(25)]
LONGROPE = {"rope_type": "longrope", "factor": 2.0, "short_factor": [1.0] * 8}
LONGROPE |= {"long_factor": [1.0, 1.0, 1.2, 1.4, 1.6, 2.0, 2.0, 2.0]}
SETTINGS = {
    "EleutherAI/pythia-31m": [None, "base=500"],
    "EleutherAI/pythia-160m": [
        *(None, "base=1000", "base=3000"),
        *("yarn=2", "llama3=2", "dynamic=2", LONGROPE),
    ],
    "HuggingFaceTB/SmolLM-135M": [None, "base=2000", "base=30000", "yarn=2"],
    "HuggingFaceTB/SmolLM2-135M": ["base=10000"],
}


def judge(name: str):
    unchanged = LongModel(load_model(name))
    filler = filler_for(unchanged.model.config)
    short, real = (NeedleTest(half, TEXTS) for half in filler.split(len(filler.ids) // 2))
    short_level, level = (test.measure(unchanged, [256])[0].accuracy / 2 for test in (short, real))
    for setting in SETTINGS[name]:
        model = unchanged.under(setting) if setting else unchanged
        foreseen = first_fall(short.forecast(model, GRID), short_level)
        lengths = [n for n in GRID if n / 2**0.25 < 1.6 * (foreseen or GRID[-1])]
        measured = {point.n: point.accuracy for point in real.measure(model, lengths)}
        yield {
            "model": name,
            "rope": "LongRoPE, factor 2" if setting is LONGROPE else setting or "unchanged",
            "measured": first_fall(measured, level),
            "forecast": foreseen,
            "stated": model.stated_length,
            "rule": model.rule_length,
        }


CASES = {name.split("/")[1].lower(): partial(judge, name) for name in SETTINGS}
