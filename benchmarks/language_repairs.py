"""Language models repaired for longer inputs, beside the controls and the baselines.

Every method meets the same texts, which no fit or search has seen. The fits and the original's
runs are kept in `build`, by commit. A `ruler` case needs `RULER_PROMPTS`, as `ruler_prompts` does.
A GPU is used if there is one.
"""

import json
import math
import os
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import torch

from benchmarks.remapping import Remapped
from benchmarks.ruler_prompts import found
from benchmarks.trained import FOLDER
from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.extension import contenders
from ropeproof.verify.context.journal import Journal
from ropeproof.verify.context.search import SettingSearch
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.models import load_model
from ropeproof.verify.repair.language import angles, by_layer, texts, whole
from ropeproof.verify.repair.language.angles import slower_rope
from ropeproof.verify.repair.language.judging import Judge
from ropeproof.verify.repair.language.mending import Mending, Recipe
from ropeproof.verify.repair.sketches import Sketches
from ropeproof.verify.support.progress import silent

MODELS = {
    "pythia-70m": ("EleutherAI/pythia-70m", "float32"),
    "smollm": ("HuggingFaceTB/SmolLM-135M", "bfloat16"),
    "pythia-160m": ("EleutherAI/pythia-160m", "float32"),
    "chat": ("HuggingFaceTB/SmolLM-135M-Instruct", "bfloat16"),
}
"""The method was fixed on the first two."""
CONTEXT, TEXTS, TUNING_TEXTS, TUNING_TOKENS = 2048, 8, 3, 12_000
WINDOWS, GROUPS = (128, 256, 512, 1024), (8, 16, 32)
RULER_TASKS, RULER_PROMPTS = ("niah_single_2", "niah_multikey_1"), 24
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STRETCHED = Sketches.stretched


def spoiled(field):
    """Every stretched sketch gets back what it had there before."""

    def stretched(short, *given):
        return replace(STRETCHED(short, *given), **{field: getattr(short, field)})

    return mock.patch.object(Sketches, "stretched", stretched)


CONTROLS = {
    "repair": {},
    "no-counts": {"change": spoiled("counts")},
    "no-far-positions": {"change": spoiled("positions")},
    "no-layer-fit": {"recipe": Recipe(layer_steps=0)},
    "no-whole-fit": {"recipe": Recipe(steps=0)},
    "no-standing-out": {"change": mock.patch.object(by_layer, "STANDS_OUT", math.inf)},
    "no-statements": {"change": mock.patch.object(texts, "STATED", 0)},
    "no-true-values": {
        "change": mock.patch.multiple(whole, has_still_half=lambda _: True, FAR_WEIGHT=whole.WEIGHT)
    },
    "no-spare": {"change": mock.patch.multiple(angles, SPARE=1, CIRCLES=1)},
}


@cache
def original(key):
    name, dtype = MODELS[key]
    return LongModel(load_model(name, device=DEVICE, dtype=getattr(torch, dtype)))


@cache
def fillers(key):
    """For the fit, which has no text; for tuning the baselines; and for judging all."""
    whole = filler_for(original(key), chat=key == "chat")
    return whole.split(0)[0], *whole.split(TUNING_TOKENS)


@contextmanager
def journal(*name):
    path = FOLDER / f"{'-'.join(map(str, name))}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        yield Journal(file, path)


def repaired(key, times, recipe=None, change=None, name="repair"):
    with change or nullcontext():
        mending = Mending(original(key), times * CONTEXT, recipe or Recipe(), seed=0)
        with journal(key, "texts") as kept:
            own = mending.texts(fillers(key)[0], kept, silent)
        with journal(key, times, name) as kept:
            return mending.run(own, fillers(key)[0], kept, silent)


def judged(key, times, method, model):
    """Each test in words costs another long pass, so the longest runs have only `lookup`."""
    tests = [*TESTS.values()] if times == 4 else [TESTS[x] for x in ("copy", "near", "lookup")]
    with journal(key, times, "original") as kept:
        giving = NeedleTest(fillers(key)[2], TEXTS, journal=kept)
        judge = Judge.of(original(key), giving, tests, times * CONTEXT)
        before, cut = judge.card(original(key)), judge.cut(original(key))
    after = replace(judge, giving=replace(giving, journal=None)).card(model)
    row = {"model": MODELS[key][0], "n": times * CONTEXT, "method": method, "tests": {}}
    for each in judge.comparisons(before, after, limit=0):
        stages = {"before": each.before, "after": each.after}
        test = {stage: {p.n: round(p.accuracy, 3) for p in own} for stage, own in stages.items()}
        test["depths"] = {p.depth: round(p.accuracy, 3) for p in each.depths}
        row["tests"][each.test] = test | {"losses": each.losses}
    return row | {"perplexity": [*map(asdict, judge.perplexities(before, cut, after))]}


def control(key, times, name):
    yield judged(key, times, name, repaired(key, times, **CONTROLS[name], name=name))


def settings(key, times):
    """The repair's angles alone, and the best settings that `lengths` finds."""
    model, length = original(key), times * CONTEXT
    yield judged(key, times, "no-fit", model.under(slower_rope(model, length)))
    search = SettingSearch(model, NeedleTest(fillers(key)[1]), [TESTS["copy"]], length)
    for name, each in contenders(search).items():
        yield judged(key, times, name, each)


def remapping(key, times, method):
    """The window, then the group, and then the sharpening are chosen by real runs of `copy`."""
    giving = NeedleTest(fillers(key)[1], TUNING_TEXTS)
    asked = [giving.ask(TESTS["copy"], [times * CONTEXT])]

    @cache
    def accuracy(*options):
        return giving.run(Remapped(original(key), *options), asked)[0].accuracy

    groups = [math.inf] if method == "ReRoPE" else GROUPS
    best = [WINDOWS[2], groups[0], False]
    for index, choices in enumerate((WINDOWS, groups, (False, True))):
        best[index] = max(choices, key=lambda x: accuracy(*best[:index], x, *best[index + 1 :]))
    options = dict(zip(("window", "group", "sharpen"), map(str, best), strict=True))
    yield judged(key, times, method, Remapped(original(key), *best)) | options


def ruler(key):
    """Stock `generate` on RULER's prompts, of the trained length and of four times that."""
    tokenizer = original(key).opened.needed_tokenizer()
    for method, model in (("original", original(key)), ("repair", repaired(key, 4))):
        for task in RULER_TASKS:
            for n in (CONTEXT // 2, CONTEXT, 4 * CONTEXT):
                file = Path(os.environ["RULER_PROMPTS"], key, task, f"{n}.jsonl")
                records = map(json.loads, file.read_text("utf-8").splitlines()[:RULER_PROMPTS])
                shares = [found(model.model, tokenizer, each)[1] for each in records]
                row = {"model": MODELS[key][0], "method": method, "task": task, "n": n}
                yield row | {"accuracy": np.mean(shares), "prompts": len(shares)}


CASES = {}
for key in MODELS:
    CASES |= {f"{key}-4x-{name}": partial(control, key, 4, name) for name in CONTROLS}
    CASES |= {f"{key}-4x-settings": partial(settings, key, 4), f"{key}-ruler": partial(ruler, key)}
    CASES |= {f"{key}-4x-{m}": partial(remapping, key, 4, m) for m in ("ReRoPE", "Self-Extend")}
    CASES |= {f"{key}-{times}x": partial(control, key, times, "repair") for times in (8, 16)}
