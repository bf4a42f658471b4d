"""The certificate for a built stack, beside running the stock model on one worst input."""

from collections.abc import Callable
from functools import partial

from benchmarks.harness import Case
from ropeproof.constructions.design import design_stack
from ropeproof.theory import task_named
from ropeproof.verify.certificate_checker.proving import prove
from ropeproof.verify.models import TaskModel
from ropeproof.verify.models.architectures.gptj import build

LENGTH = 16_384
HOPS = {"number": 8, "letter": 7}


def _built(name: str) -> TaskModel:
    task = task_named(name, HOPS[name])
    return TaskModel.of(build(design_stack(task, LENGTH)), task)


def certificate(name: str) -> Callable[[], None]:
    model = _built(name)

    def work() -> None:
        proof = prove(model.model, model.task, model.token_ids, LENGTH)
        assert proof.length == LENGTH

    return work


def one_input(name: str) -> Callable[[], None]:
    model = _built(name)
    worst = model.task.worst_inputs(LENGTH)[-2:-1]

    def work() -> None:
        assert model.correct(worst).all()

    return work


CASES = {
    name: Case(
        f"certify a built {name} model on every instance: {hops} hops, {LENGTH:,} tokens",
        partial(certificate, name),
        "running it on one instance",
        partial(one_input, name),
    )
    for name, hops in HOPS.items()
}
