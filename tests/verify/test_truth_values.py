"""`assert result` passes only if what was asked for held."""

import pkgutil
from importlib import import_module
from unittest.mock import Mock

import pytest

from ropeproof import verify
from ropeproof.theory import IndexDiscrepancy, Planes
from ropeproof.theory.support.results import Result, ResultList
from ropeproof.verify import Verdict
from ropeproof.verify.discrepancy import decide_bound

OUTCOMES = {"verdict", "accepted", "succeeded", "passed", "reached"}


def kinds_of(base):
    return {kind for child in base.__subclasses__() for kind in (child, *kinds_of(child))}


def outcomes_of(kind):
    return OUTCOMES & {*dir(kind), *getattr(kind, "__dataclass_fields__", ())}


def test_every_result_that_can_fail_is_false_when_it_does():
    for module in pkgutil.walk_packages(verify.__path__, f"{verify.__name__}."):
        if ".cli" not in module.name:
            import_module(module.name)
    judged = [kind for kind in kinds_of(Result) if outcomes_of(kind)]
    assert {"BoundResult", "Certificate", "Claim", "Repair"} <= {kind.__name__ for kind in judged}

    def truth(kind, verdict):
        outcome = {name: bool(verdict) for name in outcomes_of(kind)} | {"verdict": verdict}
        return getattr(kind, "__bool__", bool)(Mock(**outcome))

    mistaken = {kind for kind in judged for each in Verdict if truth(kind, each) != bool(each)}
    assert not mistaken


def test_only_a_statement_that_held_is_true():
    assert [verdict for verdict in Verdict if verdict] == ["proved", "checked"]


@pytest.mark.parametrize(
    ("bound", "verdict"),
    [("worst > 0", "proved"), ("worst > 1", "refuted"), ("worst < 3 + 1/(n-5)^2", "undecided")],
)
def test_a_decided_bound_is_true_only_if_proved(bound, verdict):
    result = decide_bound(IndexDiscrepancy(Planes.one("0.8"), integers=16), bound, "2..9")
    assert result.verdict == verdict
    assert bool(result) == bool(ResultList([result])) == (verdict == "proved")


def test_a_list_is_true_only_if_it_has_results_and_none_failed():
    assert ResultList([Verdict.PROVED, Verdict.CHECKED])
    assert not ResultList([Verdict.PROVED, Verdict.REFUTED]) and not ResultList()
