"""What every report shares: a folder with one self-contained page, its figures and its JSON."""

import json
import math
import re
from base64 import b64encode
from collections.abc import Mapping
from contextlib import AbstractContextManager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ropeproof.verify.files import whole_folder
from ropeproof.verify.places import contents
from ropeproof.verify.plotting import save_figure
from ropeproof.verify.serialise import plain, write_json

PAGE, RESULTS, FIGURES = "index.html", "results.json", "figures"
FORMAT = 1
DPI = 130  # sharp at the page's width, and light enough to send by mail
LIBRARIES = ("ropeproof", "sympy", "python-flint", "mpmath", "hypothesis", "torch", "transformers")
MISSING = "–"


def report_folder(out: Path | str) -> AbstractContextManager[Path]:
    """A draft that becomes `out` once it is whole. It may replace only an earlier report."""
    return whole_folder(out, _holds_only_a_report)


def add_figure(folder: Path, name: str, picture: Figure | Axes, suffix: str = "png") -> None:
    save_figure(picture, folder / FIGURES / f"{name}.{suffix}", DPI)


def finish(folder: Path, page: str, settings: Mapping[str, Any], results: Any) -> None:
    (folder / PAGE).write_text(page, encoding="utf-8", errors="backslashreplace")
    header = {"schema": FORMAT, "settings": settings, "files": sorted(_files(folder))}
    write_json(folder / RESULTS, header | plain(results))


def render(template: str, folder: Path, /, **values: Any) -> str:
    """The template's text, with the figures of `folder` inside it."""

    def embedded(name: str) -> str:
        image = (folder / FIGURES / f"{name}.png").read_bytes()
        return f"data:image/png;base64,{b64encode(image).decode()}"

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["embedded"] = embedded
    environment.filters |= {"prose": _prose, "number": _number}
    versions = {name: version(name) for name in LIBRARIES}
    return environment.get_template(template).render(**values, versions=versions)


def _files(folder: Path) -> set[str]:
    inside = (path for path in folder.rglob("*") if path.name in contents(path.parent))
    return {path.relative_to(folder).as_posix() for path in inside if not path.is_dir()}


def _holds_only_a_report(folder: Path) -> bool:
    try:
        written = {RESULTS, *json.loads((folder / RESULTS).read_bytes())["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return PAGE in written and _files(folder) <= written


def _prose(text: str) -> Markup:
    """Text in which `backticks` mark tokens."""
    return Markup(re.sub(r"`([^`]*)`", r"<code>\1</code>", str(escape(text))))


def _number(value: float | None, form: str = ".2f") -> str:
    is_missing = value is None or math.isnan(value)
    return MISSING if is_missing else format(value, form).replace("-", "−")
