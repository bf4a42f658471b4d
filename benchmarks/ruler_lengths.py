"""Our tests on the models of `ruler_prompts`, for their effective lengths beside RULER's."""

from functools import partial

from benchmarks.ruler_prompts import MODELS
from ropeproof.verify.context import LongModel, NeedleTest, filler_for
from ropeproof.verify.context.scores import Standard
from ropeproof.verify.context.tests import TESTS
from ropeproof.verify.context.trials import usual_lengths

LONGEST = 2560


def lengths(key):
    """Each is held to its own short accuracy, as RULER's prompts are. Chat models are asked so."""
    name, base = MODELS[key]
    model = LongModel(name).under(f"base={base}")
    chat = bool(model.opened.needed_tokenizer().chat_template)
    giving, (short, *longer) = NeedleTest(filler_for(model, chat=chat)), usual_lengths(LONGEST)
    for test in map(TESTS.get, ("copy", "lookup", "latest", "chain")):
        (marks,) = giving.run(model, [giving.ask(test, [short])])
        if (standard := Standard(test, marks, giving.guess(model, test, short))).is_passed:
            marks += giving.run(model, [giving.ask(test, longer)])[0]
        accuracy = {point.n: round(point.accuracy, 3) for point in marks.points()}
        row = {"model": name, "test": test.name, **standard.reach(marks)._asdict()}
        yield row | {"accuracy": accuracy}


CASES = {f"{key}-tests": partial(lengths, key) for key in MODELS}
