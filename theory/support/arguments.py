"""Arguments as users give them: whole numbers, our own classes, and paths."""

import inspect
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from numbers import Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ParamSpec, Protocol, TypeVar, Union, get_args, get_origin

from ropeproof.theory.support.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
USERS_CALL = ContextVar[object]("call", default=None)
"""Between two calls a user may change anything, so what was checked in one is not kept."""

_MAKERS = {
    "BaseTask": "task_named(name) or CustomTask(…)",
    "Head": "Head.from_arrays(q, k, rope, pairing=…)",
    "Recipe": "recipe_for(task)",
    "Rope": "Rope.geometric(base, rotary_dim)",
    "Task": "task_named(name)",
    "TaskModel": "TaskModel.of(model, task) or load_task_model(name, task)",
}


@contextmanager
def one_call() -> Iterator[None]:
    """Gives `USERS_CALL` a value of its own, unless this lies inside another call."""
    token = USERS_CALL.set(USERS_CALL.get() or object())
    try:
        yield
    finally:
        USERS_CALL.reset(token)


def checked(function: Callable[P, T]) -> Callable[P, T]:
    """Where `function` asks for an int, it gets one for any whole number, numpy's included.

    Where it asks for a class of ours, anything else is refused with the way to make one.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        given = signature.bind(*args, **kwargs)
        for name, value in given.arguments.items():
            given.arguments[name] = _accepted(name, value, signature.parameters[name].annotation)
        with one_call():
            return function(*given.args, **given.kwargs)

    return call


def whole(value: Any, name: str) -> int:
    """`value` as Python's own int."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if not (isinstance(number, Real) and number % 1 == 0):
        raise InputError(f"{name} must be a whole number, not {value!r:.40}.")
    return int(number)  # type: ignore[call-overload,no-any-return]


def _accepted(name: str, value: Any, annotation: Any) -> Any:
    options = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else [annotation]
    wanted, *others = (option for option in options if option is not NoneType)
    if others or (value is None and NoneType in options):
        return value
    if wanted is int:
        is_size = isinstance(value, Real | str) and value != math.inf  # a seed may be a Generator
        return whole(value, name) if is_size else value
    is_ours = inspect.isclass(wanted) and wanted.__module__.startswith("ropeproof.")
    if is_ours and Protocol not in wanted.__bases__ and not isinstance(value, wanted):
        maker = _MAKERS.get(wanted.__name__)
        remedy = f" Make one with {maker}." if maker else ""
        raise InputError(
            f"{name} must be a {wanted.__name__}, not a {type(value).__name__}.{remedy}"
        )
    return value


def expanded(path: Path | str) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, this lets `~draft.csv` be a name."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
