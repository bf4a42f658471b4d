"""The mathematics of attention under RoPE. Nothing here imports torch.

Each name is imported when it is first used, so that commands start without sympy.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ropeproof.theory.angles import parse_angle
    from ropeproof.theory.balls import UndecidedError
    from ropeproof.theory.beyond import dirichlet_bound, ladder, ladder_gap, shifted_plane
    from ropeproof.theory.discrepancy import Discrepancy
    from ropeproof.theory.errors import InputError, RunError
    from ropeproof.theory.exact import enclose, sign, to_float
    from ropeproof.theory.functions import index, parse_tokens, reflexive, retrieval
    from ropeproof.theory.index_discrepancy import IndexDiscrepancy
    from ropeproof.theory.planes import Planes, UnavailableError
    from ropeproof.theory.ranges import parse_lengths
    from ropeproof.theory.retrieval_discrepancy import RetrievalDiscrepancy
    from ropeproof.theory.rope import Rope
    from ropeproof.theory.tasks import LetterTask, NumberTask, Task, task_named

__all__ = [
    "Discrepancy",
    "IndexDiscrepancy",
    "InputError",
    "LetterTask",
    "NumberTask",
    "Planes",
    "RetrievalDiscrepancy",
    "Rope",
    "RunError",
    "Task",
    "UnavailableError",
    "UndecidedError",
    "dirichlet_bound",
    "enclose",
    "index",
    "ladder",
    "ladder_gap",
    "parse_angle",
    "parse_lengths",
    "parse_tokens",
    "reflexive",
    "retrieval",
    "shifted_plane",
    "sign",
    "task_named",
    "to_float",
]

_MODULE_OF = {
    "Discrepancy": "discrepancy",
    "IndexDiscrepancy": "index_discrepancy",
    "InputError": "errors",
    "LetterTask": "tasks",
    "NumberTask": "tasks",
    "Planes": "planes",
    "RetrievalDiscrepancy": "retrieval_discrepancy",
    "Rope": "rope",
    "RunError": "errors",
    "Task": "tasks",
    "UnavailableError": "planes",
    "UndecidedError": "balls",
    "dirichlet_bound": "beyond",
    "enclose": "exact",
    "index": "functions",
    "ladder": "beyond",
    "ladder_gap": "beyond",
    "parse_angle": "angles",
    "parse_lengths": "ranges",
    "parse_tokens": "functions",
    "reflexive": "functions",
    "retrieval": "functions",
    "shifted_plane": "beyond",
    "sign": "exact",
    "task_named": "tasks",
    "to_float": "exact",
}


def __getattr__(name: str) -> object:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
