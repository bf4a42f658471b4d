"""`ropeproof --help`: the commands by job, and the terms that they use."""

from typing import Any

from typer.core import TyperGroup

JOBS = {
    "Your bound, or your hand-made head": ("discrepancy", "check-proof", "run"),
    "Your trained model": ("report", "heads", "lengths", "dynamics", "export", "probe"),
    "A small model of a task": ("train", "certify", "repair", "build"),
    "The paper": ("verify",),
}
TERMS = {
    "positional": "A head that attends by distance. Index is one: in `a b c 2`, the 2 fetches b.",
    "symbolic": "A head that attends by token. Retrieval is one: in `a4 b7 ca`, ca fetches a4.",
    "gap": "The wanted token's logit less its best rival's. Over all inputs of a length, worst "
    "is the least gap. best is the greatest between the top two logits: the paper's discrepancy.",
    "TASK": "number or letter, which take several such hops; or your own, as FILE.py.",
    "MODEL": "A folder, a hub name, or `reference` for the model that comes with a task.",
}
EXAMPLES = (
    'ropeproof discrepancy index --lengths 2..inf --bound "worst <= 20/n^2"',
    "ropeproof report EleutherAI/pythia-70m --out pythia",
)


class Overview(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl([(f"{name:11}", self._summary(name)) for name in names])
        with formatter.section("Terms"):
            formatter.write_dl([(f"{term:11}", meaning) for term, meaning in TERMS.items()])
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in EXAMPLES))

    def _summary(self, name: str) -> str:
        return str(self.commands[name].help).partition("\n")[0]
