"""What all commands do with their arguments, by name, before and after their own work."""

import inspect
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar, get_args, get_origin

from ropeproof.theory import InputError
from ropeproof.theory.support.arguments import expanded, whole
from ropeproof.theory.support.ranges import MAX_LENGTH, MAX_SEED, parse_ranges, parse_whole
from ropeproof.theory.tasks.base import BaseTask
from ropeproof.theory.tasks.naming import task_file
from ropeproof.verify.showing.answers import Answer, with_result
from ropeproof.verify.support.places import check_places, with_revision

P = ParamSpec("P")
A = TypeVar("A", bound=Answer)

MODELS = ("model", "config")
READ = ("file", "inputs", "number_template", "letter_template")
WRITTEN = ("csv", "plot", "answers", "proof")
PYTHON_ONLY = ("tokenizer", "progress", "parallel")
LIMITS = {
    "seed": (0, MAX_SEED),
    "samples": (1, 10**6),
    "points": (2, 10_000),
    "workers": (1, 256),
    "threads": (1, 256),
    "concurrency": (1, 64),
    "retries": (0, 20),
} | dict.fromkeys(
    ("hops", "prefixes", "budget", "max_length", "integers", "letters", "timeout"), (1, MAX_LENGTH)
)
"""Any other whole number is 0 or more. A function may have narrower limits of its own."""


def command(function: Callable[P, A]) -> Callable[P, A]:
    """Whole numbers may be text such as `1e3`, `revision` joins the model's name, and no output may
    replace an input. The answer's `settings` are the arguments, and then what the function chose.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> A:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        bound.arguments |= (given := read_arguments(function, bound.arguments))

        def with_settings(answer: A) -> A:
            asked = {name: _described(name, value) for name, value in given.items()}
            asked = {k: x for k, x in asked.items() if k not in (*PYTHON_ONLY, "revision")}
            return replace(answer, settings=asked | dict(answer.settings))

        try:
            return with_settings(function(*bound.args, **bound.kwargs))
        except (Exception, KeyboardInterrupt) as error:
            if (finished := getattr(error, "result", None)) is not None:
                with_result(error, with_settings(finished))
            raise

    return call


def read_arguments(function: Callable[..., Answer], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The command line adds its own outputs, `csv` and `plot`, to have their places checked too."""
    given = {k: [*x] if isinstance(x, Iterator) else x for k, x in arguments.items()}
    for name, value in given.items():
        if value is not None and function.__annotations__.get(name) in (int, int | None):
            given[name] = _whole(name, value)
        elif value is not None and (choices := choices_of(function.__annotations__.get(name))):
            if value not in choices:
                raise InputError(f"`{name}=` is one of {', '.join(choices)}, not {value!r:.40}.")
        elif name in (*READ, *WRITTEN, "out") and isinstance(value, str | Path):
            given[name] = expanded(value)
    if isinstance(revision := given.get("revision"), str) and "models" not in given:
        model = "model" if "model" in given else "config"
        given[model] = with_revision(given.get(model), revision)
    _check_places(given, out_is_file=function.__name__ == "export")
    return given


def choices_of(annotation: Any) -> tuple[str, ...]:
    """Those of a `Literal`, which may be optional."""
    literals = (each for each in (annotation, *get_args(annotation)) if get_origin(each) is Literal)
    return get_args(next(literals, None))


def _whole(name: str, value: Any) -> int:
    least, most = LIMITS.get(name, (0, MAX_LENGTH))
    text = value if isinstance(value, str) else str(whole(value, f"`{name}=`"))
    return parse_whole(text, f"`{name}=`", least, most)


def _check_places(given: Mapping[str, Any], out_is_file: bool) -> None:
    paths = {name: value for name, value in given.items() if isinstance(value, Path)}
    files = {name: paths[name] for name in (*WRITTEN, *["out"] * out_is_file) if name in paths}
    read = [paths[name] for name in READ if name in paths]
    if task := task_file(given.get("task")):
        read += [task, *filter(Path.is_file, task.parent.glob("*.py"))]  # it may import those
    several = given.get("models", ())
    models = [*map(given.get, MODELS), *([several] if isinstance(several, str | Path) else several)]
    named = [str(model) for model in models if isinstance(model, str | Path)]
    check_places(read, named, files, None if out_is_file else paths.get("out"))


def _described(name: str, value: Any) -> Any:
    """What only Python can give is named, and not copied."""
    if isinstance(value, BaseTask):
        return value.name
    if name not in (*MODELS, *READ) or isinstance(value, str | Path | None):
        return value
    opened = getattr(value, "opened", None)
    return getattr(opened, "name", None) or getattr(value, "name_or_path", "") or "given in Python"


def json_object(given: str | Mapping[str, Any], name: str, example: str) -> dict[str, Any]:
    try:
        return dict(**json.loads(given) if isinstance(given, str) else given)
    except (ValueError, TypeError) as error:
        raise InputError(f"`{name}=` takes a JSON object, such as {example}.") from error


def numbers(given: str | Iterable[int], what: str, most: int) -> list[int]:
    """Whole numbers from 0, as a list or as text such as `0..7`."""
    if isinstance(given, str):
        return parse_ranges(given, what, 0, most).every()
    return [whole(each, what) for each in given]
