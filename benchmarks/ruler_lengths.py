"""Our tests on the models of `ruler_prompts`, for their effective lengths beside RULER's."""

import json
import os
import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.ruler_prompts import MODELS
from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.scores import Standard
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.tests.own import own_test
from ropeproof.verify.context.trials import usual_lengths

LONGEST = 2560


def lengths(key, tests):
    """Each is held to its own short accuracy, as RULER's prompts are. Chat models are asked so."""
    name, base = MODELS[key]
    model = LongModel(name).under(f"base={base}")
    chat = bool(model.opened.needed_tokenizer().chat_template)
    giving, (short, *longer) = NeedleTest(filler_for(model, chat=chat)), usual_lengths(LONGEST)
    for test in tests:
        (marks,) = giving.run(model, [giving.ask(test, [short])])
        if (standard := Standard(test, marks, giving.guess(model, test, short))).is_passed:
            marks += giving.run(model, [giving.ask(test, longer)])[0]
        accuracy = {point.n: round(point.accuracy, 3) for point in marks.points()}
        row = {"model": name, "test": test.name, **standard.reach(marks)._asdict()}
        yield row | {"accuracy": accuracy}


def records(key):
    """RULER's single needles and their questions, as a user's file would give them."""
    with TemporaryDirectory() as folder, (path := Path(folder, "records.jsonl")).open("w") as file:
        prompts = Path(os.environ["RULER_PROMPTS"], key, "niah_single_2", "256.jsonl")
        for record in map(json.loads, prompts.read_text("utf-8").splitlines()):
            (answer,), question = record["outputs"], record["input"].rpartition("\n")[2]
            evidence = re.findall(f"One of the [^.]*{answer}.", record["input"])[0]
            fields = {"evidence": evidence, "prompt": question + record["answer_prefix"]}
            print(json.dumps(fields | {"answer": answer}), file=file, flush=True)
        return lengths(key, [own_test(path)])


BUILT_IN = [TESTS[name] for name in ("copy", "lookup", "latest", "chain")]
CASES = {f"{key}-tests": partial(lengths, key, BUILT_IN) for key in MODELS}
CASES["pythia-records"] = partial(records, "pythia")
