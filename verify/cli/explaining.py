"""A command's `--help`: its docstring and options, the terms that they use, and its examples."""

import re
from typing import Any

from typer.core import TyperCommand, TyperGroup

from ropeproof.verify.cli.overview import TERMS

GLOSSARY = {
    "RoPE": "Rotary position encoding: queries and keys are turned by their position times an "
    "angle, θ, in radians.",
    "plane": "Two dimensions of a head that RoPE turns together, each pair by its own angle.",
    "construction": "A head whose matrices the paper writes by hand, such as Index or Retrieval.",
    "Index": "The head that attends by distance: in `a b c 2`, the 2 fetches b.",
    "Retrieval": "The head that attends by token: in `a4 b7 ca`, ca fetches a4.",
    **{term: TERMS[term] for term in ("positional", "symbolic", "gap")},
    "β": "The factor on the logits before the softmax. The least β is what the head needs to be "
    "right on every input.",
    "task": "In number, an integer points so many tokens back. In letter, a token such as ca "
    "points to the one that starts with a. The answer is where the last token leads.",
    "instance": "An input of a task, which has one right answer.",
    "hop": "One look-up. In the number task `a b 2 1` takes two: 1 leads to 2, and 2 to a.",
    "prefix": "The filler that makes an input long. Several samples share one.",
    "certified": "Proved right on every input of the task up to a length, in float32.",
    "Coq": "A proof assistant. Its kernel is the small part that checks each step of a proof.",
}


class Explained:
    """A docstring ends with the line `Examples:`, and then one command line for each."""

    help: str | None
    params: list[Any]

    @property
    def description(self) -> str:
        return (self.help or "").partition("Examples:")[0].strip()

    @property
    def examples(self) -> list[str]:
        lines = (self.help or "").partition("Examples:")[2].splitlines()
        return [line.strip() for line in lines if line.strip()]

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        formatter.write_paragraph()
        with formatter.indentation():
            formatter.write_text(self.description)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        said = " ".join([self.description, *(each.help or "" for each in self.params)])
        used = [term for term in GLOSSARY if re.search(rf"\b{term}(e?s)?(?![\w-])", said)]
        if terms := [(term, GLOSSARY[term]) for term in used]:
            with formatter.section("Terms"):
                formatter.write_dl(terms)
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))


class ExplainedCommand(Explained, TyperCommand):
    pass


class ExplainedGroup(Explained, TyperGroup):
    pass
