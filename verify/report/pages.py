"""What every report shares: a folder with one self-contained page, its figures and its JSON."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape

from ropeproof.theory.support.arguments import expanded
from ropeproof.theory.support.records import plain
from ropeproof.verify.report.examples import instance_of
from ropeproof.verify.report.figures import pictures
from ropeproof.verify.support.files import whole_folder
from ropeproof.verify.support.places import contents
from ropeproof.verify.support.serialise import write_json

PAGE, RESULTS = "index.html", "results.json"
FORMAT = 1
LIBRARIES = ("ropeproof", "sympy", "python-flint", "mpmath", "hypothesis", "torch", "transformers")
MISSING = "–"


def report_folder(out: Path | str, key: str) -> AbstractContextManager[Path]:
    """A draft that becomes `out` once it is whole.

    It may replace only an earlier report of the same kind, whose results have `key`.
    """
    return whole_folder(out, partial(_holds_only_a_report, key=key))


def page_in(out: Path | str) -> Path:
    return expanded(out).resolve() / PAGE


def finish(folder: Path, page: str, settings: Mapping[str, Any], results: Any) -> None:
    (folder / PAGE).write_text(page, encoding="utf-8", errors="backslashreplace")
    header = {"schema": FORMAT, "settings": settings, "files": sorted(_files(folder))}
    write_json(folder / RESULTS, header | plain(results))


def render(template: str, folder: Path, /, **values: Any) -> str:
    """The template's text, with the figures of `folder` inside it."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"pictures": partial(pictures, folder), "instance_of": instance_of}
    environment.filters |= {"prose": _prose, "number": _number}
    versions = {name: version(name) for name in LIBRARIES}
    return environment.get_template(template).render(**values, versions=versions)


def _files(folder: Path) -> set[str]:
    inside = (path for path in folder.rglob("*") if path.name in contents(path.parent))
    return {path.relative_to(folder).as_posix() for path in inside if not path.is_dir()}


def _holds_only_a_report(folder: Path, key: str) -> bool:
    try:
        results = json.loads((folder / RESULTS).read_bytes())
        written = {RESULTS, *results["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return key in results and PAGE in written and _files(folder) <= written


def _prose(text: str) -> Markup:
    """Text in which `backticks` mark tokens."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def _number(value: float | None, form: str = ".2f") -> str:
    is_missing = value is None or math.isnan(value)
    return MISSING if is_missing else format(value, form).replace("-", "−")
